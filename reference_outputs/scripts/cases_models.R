# Single models: the formula language, every family and link, and what is computed from one fit.

on <- function(data, ...) list(data = data, model = model(...))

FORMULAS <- list(
  dot = on("swiss", "Fertility ~ ."),
  `dot-less` = on("swiss", "log(Fertility) ~ . - Examination + I(Catholic > 50)"),
  `intercept-only` = on("trees", "Volume ~ 1"),
  `no-intercept` = on("trees", "Volume ~ 0 + Girth + Height"),
  `cell-means` = on("warpbreaks", "breaks ~ wool:tension - 1"),
  `no-intercept-factors` = on("plots", "height ~ rain + site + grazed - 1"),
  `two-way` = on("mtcars", "mpg ~ (wt + hp + qsec + am)^2"),
  nested = on("plots", "height ~ site/rain"),
  within = on("plots", "height ~ grazed + rain %in% grazed"),
  `slope-per-level` = on("plots", "height ~ temp:rain + rain:site"),
  `label-order` = on("plots", "height ~ temp:rain + rain + temp"),
  ordered = on("mtcars", "mpg ~ ordered(gear) + wt"),
  poly = on("mtcars", "mpg ~ poly(hp, 3) + poly(wt, 2, raw = TRUE)"),
  splines = on("Prestige", "prestige ~ ns(income, 3) + bs(education, df = 5)"),
  scale = on("airquality", "sqrt(Ozone) ~ scale(Solar.R) + scale(Wind) * Temp"),
  arithmetic = on("trees", "I(Volume^(1/3)) ~ I(Girth^2 * Height/1e4) + log10(Height)"),
  relevel = on("plots", 'height ~ relevel(factor(site), ref = "Oak") + rain'),
  collation = on("labels", "y ~ label"),
  aliased = on("plots", "height ~ sown + grew + I(sown - grew) + rain"),
  `empty-cell` = on("mtcars", "mpg ~ factor(cyl) * factor(gear)"),
  `few-rows` = on("cement", "y ~ x1 * x2 * x3 + x4"),
  `ill-conditioned` = on("longley", "Employed ~ .")
)

LINEAR <- list(
  numeric = on("mtcars", "mpg ~ wt + hp + qsec + drat"),
  factors = on("Prestige", "prestige ~ education + log(income) * type + women"),
  anova = on("warpbreaks", "breaks ~ wool * tension"),
  weighted = on("plots", "height ~ rain + temp + site + grazed + `soil pH`", weights = "w"),
  offset = on("trees", "log(Volume) ~ log(Girth) + log(Height) + offset(2 * log(Girth))")
)

sowing <- "cbind(grew, sown - grew) ~ rain + temp + grazed + site"
GENERALISED <- list(
  gaussian = on("plots", "height ~ rain + temp + site", "gaussian", weights = "w"),
  logistic = on("birthwt", "low ~ age + lwt + factor(race) + smoke + ht", "binomial"),
  trials = on("plots", sowing, "binomial"),
  poisson = on("plots", "beetles ~ rain + grazed + site + offset(log(effort))", "poisson"),
  gamma = on("plots", "mass ~ rain + temp + grazed", "Gamma", "log"),
  `inverse-gaussian` = on("plots", "mass ~ rain + temp + grazed", "inverse.gaussian", "log"),
  negbin = on("quine", "Days ~ Eth + Sex + Age + Lrn", "negbin")
)

QUASI <- list(
  quasipoisson = on("warpbreaks", "breaks ~ wool * tension", "quasipoisson"),
  quasibinomial = on("plots", sowing, "quasibinomial"),
  quasi = on("plots", "mass ~ rain + grazed", "quasi", "log", variance = "mu^2")
)

LINKS <- list(
  `binomial-logical` = on("plots", "flowering ~ rain + `soil pH`", "binomial"),
  `binomial-factor` = on("quine", "factor(Lrn) ~ Days + Sex", "binomial"),
  `binomial-proportions` = on("plots", "share ~ rain * grazed", "binomial", weights = "sown"),
  `binomial-weighted-counts` = on("plots", sowing, "binomial", weights = "effort"),
  `binomial-ordered` = on("esoph", "cbind(ncases, ncontrols) ~ ordered(agegp) + alcgp", "binomial"),
  `binomial-log` = on("birthwt", "low ~ smoke + ui", "binomial", "log"),
  `poisson-rates` = on("Insurance", "Claims ~ Group + Age + offset(log(Holders))", "poisson"),
  `poisson-weighted` = on("plots", "beetles ~ rain + grazed", "poisson", weights = "effort"),
  `poisson-aliased` = on("plots", "beetles ~ sown + grew + I(sown - grew)", "poisson"),
  `gamma-weighted` = on("plots", "mass ~ rain + site", "Gamma", weights = "w"),
  `negbin-rates` = on("plots", "beetles ~ rain + grazed + offset(log(effort))", "negbin"),
  `negbin-weighted` = on("plots", "beetles ~ rain", "negbin", weights = "effort")
)
for (link in c("probit", "cauchit", "cloglog")) {
  LINKS[[paste0("binomial-", link)]] <-
    on("menarche", "cbind(Menarche, Total - Menarche) ~ Age", "binomial", link)
}
for (family in c("poisson", "negbin")) for (link in c("identity", "sqrt")) {
  LINKS[[paste0(family, "-", link)]] <- on("warpbreaks", "breaks ~ wool + tension", family, link)
}
for (family in c("gaussian", "Gamma", "inverse.gaussian")) {
  for (link in c("identity", "log", "inverse", if (family == "inverse.gaussian") "1/mu^2")) {
    name <- gsub("[^a-z0-9]+", "-", tolower(paste(family, link)))
    LINKS[[name]] <- on("mtcars", "mpg ~ wt + hp", family, setdiff(link, get(family)()$link))
  }
}

# Adds the same case for each of several models.
each <- function(what, models, ..., suffix = NULL) {
  for (name in names(models)) {
    case(what, paste(c(name, suffix), collapse = "-"), models[[name]]$data, models[[name]]$model,
         ...)
  }
}

# Three complete rows of a model's data, with the columns that it uses.
some_rows <- function(data, formula) {
  frame <- na.omit(DATASETS[[data]]$frame)
  used <- all.vars(delete.response(terms(as_formula(formula), data = frame)))
  lapply(frame[c(2, 7, 11), used, drop = FALSE], as.vector)
}

each_prediction <- function(models, suffix, ...) {
  for (name in names(models)) {
    newdata <- some_rows(models[[name]]$data, models[[name]]$model$formula)
    each("predict", models[name], newdata = newdata, ..., suffix = suffix)
  }
}

WITH_LIKELIHOOD <- c(LINEAR, GENERALISED)
MAIN <- c(WITH_LIKELIHOOD, QUASI)
EVERY <- c(MAIN, FORMULAS, LINKS)

for (name in names(EVERY)) each(EVERY[[name]]$model$fitter, EVERY[name])
each("aic", c(WITH_LIKELIHOOD, LINKS, FORMULAS[c("aliased", "no-intercept", "intercept-only")]))
for (what in c("aicc", "bic", "extract_aic")) each(what, WITH_LIKELIHOOD)
each("extract_aic", LINEAR, k = 3.5, suffix = "k")

each("confint", c(MAIN, FORMULAS["aliased"], LINKS[c("binomial-probit", "gamma-inverse")]))
each("confint", MAIN[c("numeric", "logistic", "gamma")], level = 0.8, suffix = "80")
each("confint", GENERALISED, method = "wald", suffix = "wald")

transformed <- FORMULAS[c("poly", "splines", "scale", "ordered", "relevel", "nested")]
each_prediction(c(LINEAR, transformed), "mean", interval = "confidence")
each_prediction(LINEAR[-4], "new", interval = "prediction", level = 0.9)
each_prediction(c(GENERALISED, QUASI), "link", scale = "link")
each_prediction(c(GENERALISED, QUASI, LINKS[c("binomial-cloglog", "gamma-inverse")]), "response")
case("predict", "beyond-the-knots", "Prestige", FORMULAS$splines$model,
     newdata = list(income = c(100, 40000), education = c(4, 18)))

each("augment", c(
  MAIN[c("numeric", "weighted", "offset", "trials", "poisson", "gamma", "quasipoisson")],
  LINKS[c("inverse-gaussian-log", "negbin-rates")]
))

each("anova", c(MAIN, FORMULAS[c("aliased", "empty-cell", "no-intercept-factors", "poly")]))
each("anova", MAIN, type = 2, suffix = "type-2")
each("drop1", c(MAIN, FORMULAS[c("aliased", "two-way")]))
each("drop1", c(LINEAR, QUASI, GENERALISED[c("gaussian", "gamma")]), test = "F", suffix = "f")
each("drop1", WITH_LIKELIHOOD, test = "Chisq", suffix = "chisq")
case("drop1", "scope", "warpbreaks", "breaks ~ wool * tension", scope = "~ wool + tension", k = 4)
each("vif", c(MAIN, FORMULAS[c("dot", "poly", "splines", "ill-conditioned", "no-intercept")]))

# Three nested models of one family.
ladder <- function(response, ...) {
  terms <- list(small = "rain", middle = "rain + grazed", large = "rain * grazed + site")
  lapply(terms, function(right) model(paste(response, "~", right), ...))
}
LADDERS <- list(
  linear = ladder("height"),
  weighted = ladder("height", weights = "w"),
  binomial = ladder("cbind(grew, sown - grew)", "binomial"),
  poisson = ladder("beetles", "poisson"),
  gamma = ladder("mass", "Gamma", "log"),
  negbin = ladder("beetles", "negbin"),
  quasipoisson = ladder("beetles", "quasipoisson")
)
for (name in names(LADDERS)) {
  models <- LADDERS[[name]]
  case("anova", paste0(name, "-nested"), "plots", models)
  test <- if (name %in% c("binomial", "poisson", "negbin")) "Chisq" else "F"
  case("add1", name, "plots", models$middle, upper = "~ rain * grazed + site + temp")
  case("add1", paste0(name, "-test"), "plots", models$small, upper = "~ . + site + temp",
       test = test)
  if (name != "quasipoisson") {
    for (what in c("aic", "bic")) case(what, paste0(name, "-table"), "plots", models)
  }
}
case("anova", "out-of-order", "plots", LADDERS$linear[c(3, 1, 2)])
case("anova", "chisq", "plots", LADDERS$linear, test = "Chisq")
for (name in c("linear", "weighted")) case("cp", name, "plots", LADDERS[[name]][c(2, 3)])

case("update", "drop-and-add", "plots", "height ~ rain * site", change = "~ . - rain:site + temp")
case("update", "response", "trees", "Volume ~ Girth + Height", change = "log(.) ~ . - 1")
case("update", "poisson", "plots", GENERALISED$poisson$model, change = "~ (. - site)^2")

counts <- c(GENERALISED[c("trials", "poisson")], LINKS[c("poisson-rates", "binomial-probit")])
for (what in c("c_hat", "overdispersion")) each(what, counts)
each("pseudo_r2", GENERALISED[c("logistic", "trials", "poisson")])

for (data in c("mtcars", "airquality", "warpbreaks", "Prestige", "plots")) {
  for (what in c("summary", "structure")) case(what, data, data)
}
for (data in c("swiss", "longley")) case("cor", data, data)
