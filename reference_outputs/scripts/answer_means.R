# R's answers about what a model of any class implies: means, slopes, draws and checks.

marginal <- function(what, fit, specs, at, ...) {
  # emmeans pairs the rows of a gls fit with an error structure that nlme has sorted by group, so
  # its Satterthwaite df are right only if the data are in that order too.
  if (inherits(fit, "gls") && !is.null(fit$groups)) {
    assign("data", data[order(fit$groups), ], globalenv())
    fit <- eval(getCall(fit), globalenv())
  }
  # For a model in parts, the linear predictor of the mean.
  own <- switch(
    class(fit)[1],
    lmerModLmerTest = list(lmer.df = "satterthwaite"),
    gls = list(mode = "satterthwaite"),
    zeroinfl = , hurdle = list(mode = "count", lin.pred = TRUE, df = Inf),
    betareg = list(mode = "link")
  )
  do.call(what, c(list(fit, specs, at = as.list(at), data = data, ...), own))
}

mean_columns <- function(means, pairs = NULL) {
  if (!is.null(pairs)) means <- emmeans::contrast(means, "pairwise", adjust = pairs)
  table <- summary(means)
  column <- function(pattern) table[[grep(pattern, names(table))]]
  found <- list(estimate = table[[attr(table, "estName")]], std_error = table$SE)
  if (!is.null(pairs)) return(c(found, list(statistic = column("^[tz].ratio"), p_value = table$p.value)))
  c(found, list(lower = column("lower.CL|LCL"), upper = column("upper.CL|UCL")))
}

ANSWERS$emmeans <- function(fits, factors, by = NULL, at = NULL, scale = "response", pairs = NULL) {
  mean_columns(marginal(emmeans::emmeans, fits[[1]], factors, at, by = by, type = scale), pairs)
}

ANSWERS$emtrends <- function(fits, slope, by, pairs = NULL) {
  mean_columns(marginal(emmeans::emtrends, fits[[1]], by, NULL, var = slope), pairs)
}

ANSWERS$effects <- function(fits, term, at) {
  means <- marginal(emmeans::emmeans, fits[[1]], term, at, type = "response")
  setNames(mean_columns(means), c("fit", "se", "lower", "upper"))
}

# Central differences of R's own predictions, by each predictor and then by each coefficient.
ANSWERS$slopes <- function(fits, terms) {
  fit <- fits[[1]]
  coefficients <- coef(fit)
  effects <- function(values) {
    fit$coefficients <- relist(values, fit$coefficients)
    average <- function(term, to) mean(predict(fit, replace(data, term, list(to)), type = "response"))
    unlist(lapply(terms, function(term) {
      x <- data[[term]]
      if (!is.numeric(x)) {
        means <- vapply(sort(unique(x)), function(level) average(term, level), 0)
        return(means[-1] - means[1])
      }
      h <- 1e-4 * sd(x)
      (average(term, x + h) - average(term, x - h)) / (2 * h)
    }))
  }
  estimate <- effects(coefficients)
  steps <- diag(5e-4 * sqrt(diag(vcov(fit))))
  jacobian <- rbind(apply(steps, 2, function(step) {
    (effects(coefficients + step) - effects(coefficients - step)) / (2 * sum(step))
  }))
  list(estimate = estimate, std_error = sqrt(diag(jacobian %*% vcov(fit) %*% t(jacobian))))
}

# A refit to data whose `scaled` columns have mean 0 and standard deviation 1.
ANSWERS$standardised <- function(fits, scaled) {
  data[scaled] <- lapply(data[scaled], function(column) c(scale(column)))
  assign("data", data, globalenv())
  table <- coef(summary(eval(getCall(fits[[1]]), globalenv())))
  if (is.list(table)) table <- table$cond
  list(coefficient = rownames(table), estimate = table[, 1], std_error = table[, 2])
}

# Two programs draw different numbers, so only their moments can agree.
ANSWERS$simulate <- function(fits, draws, rows) {
  draws <- t(as.matrix(simulate(fits[[1]], draws, seed = 1)[rows, ]))
  list(mean = colMeans(draws), sd = apply(draws, 2, sd), correlation = cor(draws)[1, -1])
}

# The checks of a linear model that need no simulation.
ANSWERS$diagnose <- function(fits, checks) {
  fit <- fits[[1]]
  outlier <- car::outlierTest(fit, cutoff = Inf, n.max = 1)
  scores <- sort(rstandard(fit))
  found <- c(
    outliers = max(abs(rstudent(fit))), leverage = max(cooks.distance(fit)),
    normality = cor(scores, qnorm(ppoints(length(scores), 3 / 8)))^2
  )
  list(statistic = found[checks], p_value = min(outlier$bonf.p, 1, na.rm = TRUE))
}
