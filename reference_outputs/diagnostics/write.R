# R's summaries, intervals and influence measures for small awkward fits, for tests/models.
source("../scripts/session.R")

plots <- data.frame(
  y = c(1, 3, 2, 7, NA, 9, 5, 19, 2, 11), x = c(1, 2, 3, 5, 5, 8, 2, 7, 4.5, 6),
  f = c("a", "b", "a", "b", "a", "b", "a", "b", "a", "a"), w = c(1, 2, 1, 1, 3, 1, 2, 1, 4, 1),
  some = c(1, 2, 0, 1, 3, 1, 2, 0, 4, 1)
)

# Each case: the call, and how many of the rows it uses.
cases <- list(
  "few residuals" = list(quote(lm(y ~ x + f, data)), 7),
  "zero weights" = list(quote(lm(y ~ x, data, weights = some)), 10),
  "aliased" = list(quote(lm(y ~ x + I(2 * x) + f, data, weights = w)), 10),
  "no residual df" = list(quote(lm(y ~ x, data)), 2),
  "intercept only" = list(quote(lm(y ~ 1, data)), 10),
  "no intercept" = list(quote(lm(y ~ 0 + x + offset(w), data)), 10),
  "no coefficients" = list(quote(lm(y ~ 0, data)), 10),
  "poisson" = list(quote(glm(y ~ x + f, poisson, data, weights = w)), 10),
  "poisson, one coefficient" = list(quote(glm(y ~ 1, poisson, data)), 10),
  "poisson, no coefficients" = list(quote(glm(y ~ 0, poisson, data)), 10),
  "quasi, aliased" = list(quote(glm(y ~ x + I(2 * x), quasipoisson, data)), 10),
  "probit" = list(quote(glm(cbind(y, 20 - y) ~ 0 + f + x, binomial(link = "probit"), data)), 10),
  "Gamma, offset" = list(quote(glm(y ~ x + offset(log(w)), Gamma(link = "log"), data)), 10),
  "negative binomial" = list(quote(glm.nb(y ~ f, data)), 10)
)

answer <- function(case) {
  data <- plots[seq_len(case[[2]]), ]
  fit <- eval(case[[1]])
  found <- list(
    rows = case[[2]], formula = deparse1(formula(fit)), fitter = deparse(case[[1]][[1]]),
    family = fit$family$family, link = fit$family$link,
    weights = if (!is.null(fit$call$weights)) deparse(fit$call$weights),
    text = capture.output(print(fit), print(summary(fit)))
  )
  if (fit$df.residual == 0 || fit$rank == 0) return(found)
  limits <- function(level) capture.output(suppressMessages(confint(fit, level = level)))
  c(found, list(
    intervals = list("0.95" = limits(0.95), "0.999" = limits(0.999)),
    wald = capture.output(confint.default(fit, level = 2 / 3)), aic = AIC(fit), bic = BIC(fit),
    influence = list(leverage = hatvalues(fit), std_residual = rstandard(fit),
                     student_residual = rstudent(fit), cooks_distance = cooks.distance(fit))
  ))
}

save <- function(value, file) {
  lines <- vapply(value, jsonlite::toJSON, "", auto_unbox = TRUE, digits = I(12), na = "null", null = "null")
  writeLines(c("{", paste(sprintf('"%s": %s', names(value), lines), collapse = ",\n"), "}"), file)
}
save(c(list(data = as.list(plots)), lapply(cases, answer)), "fits.json")

if (requireNamespace("AICcmodavg", quietly = TRUE)) {
  fit <- glm(y ~ x + f, poisson, plots, weights = w)
  methods <- c("pearson", "deviance", "farrington", "fletcher")
  save(sapply(methods, function(method) as.numeric(AICcmodavg::c_hat(fit, method))), "c_hat.json")
} else {
  message("left alone: c_hat.json needs AICcmodavg")
}
