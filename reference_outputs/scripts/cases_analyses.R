# The course's four analyses: everything that their published R output shows, and what the
# chapters add. Nothing here is given row by row for islands or water.

analysis <- function(title) {
  function(what, name, ...) case(what, paste0(title, "-", name), ..., analysis = title)
}

each_model <- function(add, functions, data, models) {
  for (name in names(models)) for (what in functions) add(what, name, data, models[[name]])
}

add <- analysis("hills")
races <- list(dist = "time ~ dist", climb = "time ~ climb", both = "time ~ dist + climb")
add("structure", "data", "hills")
add("summary", "data", "hills")
add("cor", "all", "hills")
add("cor", "predictors", "hills", x = "dist", y = "climb")
each_model(add, c("lm", "confint", "aicc"), "hills", races)
add("lm", "dist-on-climb", "hills", "dist ~ climb")
add("vif", "both", "hills", races$both)
add("augment", "both", "hills", races$both)
add("aictab", "three", "hills", races)

add <- analysis("msleep")
sleep <- list(
  body = "sleep_total ~ bodywt", brain = "sleep_total ~ brainwt",
  both = "sleep_total ~ bodywt + brainwt"
)
add("summary", "data", "msleep")
each_model(add, c("lm", "confint", "aicc"), "msleep_logged", sleep)
add("vif", "both", "msleep_logged", sleep$both)
add("aictab", "same-rows", "msleep_complete", sleep)
add("cor", "same-rows", "msleep_complete")

add <- analysis("islands")
complete <- list(full = "log(species) ~ log(area) + log(dist_britain) + latitude")
candidates <- list(
  nul = "log_sp ~ 1", area = "log_sp ~ log_area", dist = "log_sp ~ log_dist",
  lat = "log_sp ~ latitude", area_dist = "log_sp ~ log_area + log_dist",
  area_lat = "log_sp ~ log_area + latitude", dist_lat = "log_sp ~ log_dist + latitude",
  comp = "log_sp ~ log_area + log_dist + latitude"
)
new_islands <- list(log_area = log(c(1, 40)), log_dist = log(c(5, 20)), latitude = c(60, 55))
# str() shows the first rows, so only a digest of its text is kept.
add("structure", "data", "islands", digest = TRUE)
each_model(add, c("lm", "vif", "aicc", "confint"), "islands_logged", complete)
add("aictab", "eight", "islands_logged", candidates)
add("predict", "best", "islands_logged", candidates$area_lat, newdata = new_islands,
    interval = "prediction")
add("modavg_pred", "eight", "islands_logged", candidates, newdata = new_islands)

add <- analysis("water")
runoff <- lapply(
  list(
    mod = "APMAM + APSAB + APSLAKE + OPBPC + OPRC + OPSLAKE + Year",
    mod2 = "APSAB + APSLAKE + OPBPC + OPRC + OPSLAKE + Year",
    mod3 = "APSAB + APSLAKE + OPRC + OPSLAKE + Year",
    mod4 = "APSLAKE + OPRC + OPSLAKE + Year",
    mod5 = "OPRC + OPSLAKE + Year",
    mod6 = "APSLAKE + OPSLAKE + Year",
    mod7 = "APSLAKE + OPRC + OPSLAKE",
    mod8 = "APSLAKE + OPRC"
  ),
  function(terms) paste("BSAAM ~", terms)
)
add("summary", "data", "water")
each_model(add, c("lm", "vif", "extract_aic"), "water", runoff[c("mod", "mod7")])
for (name in names(runoff)[-1]) {
  for (what in c("anova", "aic")) add(what, name, "water", runoff[c("mod", name)])
}
add("cor", "data", "water")
add("anova", "mod4-mod5", "water", runoff[c("mod4", "mod5")])
add("lm", "forward", "water", "BSAAM ~ OPRC + OPSLAKE + APSLAKE")
add("drop1", "mod", "water", runoff$mod, test = "F")
add("step_aic", "backward", "water", runoff$mod, direction = "backward")
add("step_aic", "forward", "water", "BSAAM ~ OPRC", direction = "forward", upper = runoff$mod,
    lower = "BSAAM ~ 1")
