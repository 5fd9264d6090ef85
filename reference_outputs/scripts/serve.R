# Answers cases for as long as they arrive: one line of JSON in, one line of JSON out.
# A request is {"case": ..., "columns": {name: {"type": ..., "values": [...]}}}.

source("scripts/answer.R")

# MASS::addterm can lose columns of the current model when an addition recodes or relabels one of
# its terms. This says, for each model on R's path, whether its table of additions is affected.
ANSWERS$step_aic_loses_columns <- function(fits, upper = NULL, ...) {
  largest <- update(formula(fits[[1]]), if (is.null(upper)) "~ ." else upper)
  loses <- function(fit, aic) {
    absent <- add.scope(fit, largest)
    if (!length(absent)) return(FALSE)
    table <- addterm(fit, absent)
    !isTRUE(all.equal(c(table$RSS, table$Deviance)[1], deviance(fit), tolerance = 1e-7))
  }
  list(loses = search_stepwise(fits[[1]], upper, ..., trace = 0, keep = loses)$keep)
}

as_column <- function(column) {
  convert <- switch(
    column$type, number = as.numeric, integer = as.integer, logical = as.logical, as.character
  )
  convert(column$values)
}

reply <- function(line) {
  request <- parse_json(line)
  found <- answer(request$case, list2DF(lapply(request$columns, as_column)))
  fields <- paste0('"', names(found), '":', vapply(found, vector_json, ""), collapse = ",")
  paste0('{"expected":{', fields, "}")
}

requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1))) {
  warned <- character()
  opening <- tryCatch(
    withCallingHandlers(
      suppressMessages(reply(line)),
      warning = function(warning) {
        warned <<- c(warned, conditionMessage(warning))
        invokeRestart("muffleWarning")
      }
    ),
    error = function(error) {
      paste0('{"error":', jsonlite::toJSON(conditionMessage(error), auto_unbox = TRUE))
    }
  )
  cat(opening, ',"warnings":', vector_json(unique(warned)), "}\n", sep = "")
  flush(stdout())
}
