# The smallest case of each kind of disagreement that the live comparison has found.

# anova of a model with no terms has its NULL row alone.
case("anova", "no-terms", "plots", model("beetles ~ 1", "poisson"))

# Profiles whose refits end after different numbers of steps.
case("confint", "uneven-refits", "plots", model("flowering ~ rain", "binomial", "probit"))

# stepAIC refits each negative binomial candidate, so that the other terms are coded afresh.
case("step_aic", "negbin-recoded", "plots", model("beetles ~ rain:site + rain:grazed", "negbin"))

# A term whose removal frees no degree of freedom, but changes the AIC, is not redundant.
case("step_aic", "negbin-no-df", "plots", model("beetles ~ rain:temp + rain:grazed", "negbin"))

# glm.nb judges convergence by the likelihood at its newest theta.
case("glm_nb", "last-alternation", "plots", model("beetles ~ temp", "negbin"))

# With an offset the null model is refitted: by glm.nb at its newest theta, and by glm from the
# fitted means.
case("anova", "negbin-null-offset", "plots", model("beetles ~ site + offset(log(effort))", "negbin"))
case("anova", "probit-null-offset", "plots",
     model("grazed ~ I(sown > 12) + offset(log(effort))", "binomial", "probit"))
