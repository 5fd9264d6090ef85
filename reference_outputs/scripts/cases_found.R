# The smallest case of each kind of disagreement that the live comparison has found.

# anova of a model with no terms has its NULL row alone.
case("anova", "no-terms", "plots", model("beetles ~ 1", "poisson"))

# Profiles whose refits end after different numbers of steps.
case("confint", "uneven-refits", "plots", model("flowering ~ rain", "binomial", "probit"))

# stepAIC refits each negative binomial candidate, so that the other terms are coded afresh.
case("step_aic", "negbin-recoded", "plots", model("beetles ~ rain:site + rain:grazed", "negbin"))
