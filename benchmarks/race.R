# Times one job by the rule in timing.py. Prints the package's version, the seconds and the answer.
local({
  given <- as.list(commandArgs(trailingOnly = TRUE))
  names(given) <- c("path", "budget", "package", "setup", "run", "read")
  if (!suppressMessages(require(given$package, character.only = TRUE, quietly = TRUE))) {
    cat(given$package, "is missing")
    quit()
  }
  evaluate <- function(code) eval(code, globalenv())
  assign("data", read.csv(given$path, stringsAsFactors = TRUE), globalenv())
  evaluate(parse(text = given$setup))
  job <- parse(text = given$run)
  times <- numeric()
  while (sum(times) <= as.numeric(given$budget) * if (length(times) < 5) 5 else 1) {
    start <- Sys.time()
    result <- evaluate(job)
    times <- c(times, unclass(Sys.time()) - unclass(start))
  }
  assign("result", result, globalenv())
  answer <- as.numeric(evaluate(parse(text = given$read)))
  cat(format(packageVersion(given$package)), sprintf("%.17g", c(min(times), answer)))
})
