# R's side of the survey. Reads a plan in JSON, and writes each call's key and CPU seconds to a
# file: Inf if it ran past its cap, and NA if R cannot make that call for that class.
options(na.action = na.fail, warn = -1)
given <- commandArgs(trailingOnly = TRUE)
plan <- jsonlite::read_json(given[1])
fit_seconds <- as.numeric(given[2])

shown <- function(x) capture.output(print(x))
# Unlike lme4, nlme does not refit by maximum likelihood to compare terms, so its user has to.
by_ml <- function(fit) if (inherits(fit, "gls")) update(fit, method = "ML") else fit
with_tests <- function(fit) if (inherits(fit, "lmerMod")) lmerTest::as_lmerModLmerTest(fit) else fit
means <- function(...) emmeans::emmeans(..., lmer.df = "satterthwaite")
curve_of <- function(name, fit) {
  along <- seq(min(data[[name]]), max(data[[name]]), length = 50)
  summary(means(fit, name, at = setNames(list(along), name)), type = "response")
}
# The calls give the size, in pixels, of modsel's picture of the same thing.
drawn <- function(drawing, width, height = width) {
  png(tempfile(), width, height, res = 100)
  on.exit(dev.off())
  par(mfrow = c(2, 2))
  drawing
}
held_out <- function(fit, folds) {
  fold <- as.integer(data$site) %% folds
  if (folds == nrow(data)) fold <- seq_len(folds)
  for (one in unique(fold)) {
    trained <- do.call(update, list(fit, data = data[fold != one, ]))
    predict(trained, data[fold == one, ], allow.new.levels = TRUE)
  }
}

cpu <- function() sum(proc.time()[1:2])
seconds_of <- function(code, cap, times = 1) {
  start <- cpu()
  finished <- tryCatch(
    {
      setTimeLimit(cpu = cap)
      for (time in seq_len(times)) suppressMessages(eval(code, globalenv()))
      TRUE
    },
    error = function(error) FALSE,
    interrupt = function(interrupt) FALSE,
    finally = setTimeLimit()
  )
  taken <- cpu() - start
  if (taken >= cap) Inf else if (finished) taken / times else NA
}

for (package in c("MuMIn", "car", "emmeans", "DHARMa", "performance", "lme4", "MASS")) {
  suppressMessages(requireNamespace(package, quietly = TRUE))
}
sink(nullfile())
file.create(given[3])
report <- function(key, seconds) cat(key, seconds, "\n", file = given[3], append = TRUE)
for (study in plan) {
  path <- study$path
  data <- read.csv(path, stringsAsFactors = TRUE)
  numbers <- unlist(study$numbers)
  fixed <- unlist(study$fixed)
  calls <- lapply(study$fits, str2lang)
  call <- calls[[1]]
  # Where R cannot even fit the model in time, there is nothing to compare the other calls with.
  if (!is.finite(seconds_of(quote(fit <- eval(call)), fit_seconds))) next
  suppressWarnings(rm(fits))
  delayedAssign("fits", c(list(fit), lapply(calls[-1], eval, globalenv())))
  for (job in study$jobs) {
    if (grepl("fits", job$code)) seconds_of(quote(fits), 2 * fit_seconds)
    code <- str2lang(job$code)
    # The first call of a function loads and compiles its code.
    if (job$first) seconds_of(code, job$cap + 0.2)
    seconds <- seconds_of(code, job$cap)
    # The clock counts whole milliseconds.
    if (isTRUE(seconds < 0.005)) seconds <- seconds_of(code, 1, times = 10)
    report(job$key, seconds)
  }
}
