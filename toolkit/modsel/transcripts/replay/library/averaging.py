"""Model sets and averages, as AICcmodavg gives them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from modsel.display.blocks import Figure
from modsel.inference.criteria import CriterionName
from modsel.models.fit import Fit
from modsel.models.prediction import Scale
from modsel.selection.averaging.averages import model_avg
from modsel.selection.averaging.predictions import modavg_pred
from modsel.selection.sets.model_set import ModelSet
from modsel.selection.sets.ranking import aictab
from modsel.transcripts.comparing.printouts import (
    Printout,
    Sentence,
    Table,
    plain,
    renamed,
    shapes_of,
)
from modsel.transcripts.replay.library.inference import new_columns
from modsel.transcripts.replay.model import Model
from modsel.transcripts.replay.objects import List, Result
from modsel.transcripts.replay.printing import table_of
from modsel.transcripts.replay.registry import Dots, builtin
from modsel.transcripts.replay.unknown import Unknown, known, need
from modsel.transcripts.replay.values import Frame, Value, Vec, matrix, numbered, vec


def ranked(
    models: Sequence[Value], names: Sequence[str], criterion: CriterionName, c_hat: float = 1
) -> ModelSet[Fit]:
    need(
        models and all(isinstance(known(model), Model) for model in models), "ranking these values"
    )
    need(all(m.counts_every_row for m in models), "ranking with zero weights")
    need(len(set(names)) == len(models), "a set without a name for each model")
    fits = {name: model.fit for name, model in zip(names, models, strict=True)}
    return aictab(fits, criterion, None if c_hat == 1 or models[0].function == "lm" else c_hat)


def named_models(
    values: Sequence[Value], dots: Dots, prefix: str = ""
) -> tuple[Sequence[Value], Sequence[str]]:
    """Return the models that are given one by one or in a list, and their names."""
    if len(values) == 1 and isinstance(given := values[0], List):
        return given.values, given.names or [prefix + i for i in numbered(len(given.values))]
    need(not any(dots.names), "this option")
    return values, dots.labels


def _listed(
    models: List, names: Vec | None, criterion: CriterionName, c_hat: float
) -> ModelSet[Fit]:
    numbers = [f"Mod{i}" for i in numbered(len(models.values))]
    return ranked(
        models.values, names.texts() if names else models.names or numbers, criterion, c_hat
    )


def _scores(ranking: ModelSet[Fit]) -> dict[str, Value]:
    """Return the columns with which each of AICcmodavg's tables begins."""
    label, rating = ranking.criterion.label, ranking.rating
    return {"K": rating.k, label: rating.score, f"Delta_{label}": ranking.delta}


def _table(models: List, ranking: ModelSet[Fit], sort: bool) -> Result:
    columns = {
        "Modnames": ranking.table["model"].to_list(),
        **_scores(ranking),
        "ModelLik": np.exp(-ranking.delta / 2),
        f"{ranking.criterion.label}Wt": ranking.weights,
        "Quasi.LL" if ranking.c_hat else "LL": ranking.rating.loglik / (ranking.c_hat or 1),
        "Cum.Wt": ranking.table["cum_weight"].to_numpy(),
    }
    frame = Frame.of(columns, [str(i + 1) for i in ranking.order])
    if not sort:
        frame = frame.without("Cum.Wt").take(pl.Series(np.argsort(ranking.order)))
    # AICcmodavg marks a restricted likelihood by its heading.
    shapes = shapes_of(ranking.blocks())
    printout = Printout(shapes, variants=[renamed(shapes, {"LL": "Res.LL"})])
    return models.values[0].session.quotable(Result(lambda: [printout], frame, ranking))


@builtin("aictab")
def aic_table(
    cand_set: List,
    modnames: Vec | None = None,
    second_ord: bool = True,
    *,
    sort: bool = True,
    c_hat: float = 1,
) -> Result:
    ranking = _listed(cand_set, modnames, "aicc" if second_ord else "aic", c_hat)
    return _table(cand_set, ranking, sort)


@builtin("bictab")
def bic_table(
    cand_set: List, modnames: Vec | None = None, *, sort: bool = True, c_hat: float = 1
) -> Result:
    return _table(cand_set, _listed(cand_set, modnames, "bic", c_hat), sort)


@builtin("evidence")
def evidence(
    aic_table: ModelSet[Fit], model_high: str = "top", model_low: str = "second.ranked"
) -> Result:
    high = next(iter(aic_table)) if model_high == "top" else model_high
    low = list(aic_table)[1] if model_low == "second.ranked" else model_low
    ratio = aic_table.evidence(high, low)
    words = f"Evidence ratio between models '{high}' and '{low}':"
    line = Sentence([words, plain(ratio, "Evidence ratio")])
    return Result.showing(line, content=List.some({"Ev.ratio": vec(ratio)}))


@builtin("modavgPred")
def averaged_predictions(
    cand_set: List,
    modnames: Vec | None = None,
    newdata: Frame | None = None,
    second_ord: bool = True,
    *,
    conf_level: float = 0.95,
    type: Scale = "response",
    c_hat: float = 1,
) -> Result:
    ranking = _listed(cand_set, modnames, "aicc" if second_ord else "aic", c_hat)
    if newdata is None or ranking.best.family.name in ("Gamma", "inverse.gaussian"):
        raise Unknown("this `modavgPred` is not replayed")
    columns = new_columns(list(cand_set.values), newdata)
    found = modavg_pred(ranking, columns, scale=type, level=conf_level)
    names = ["mod.avg.pred", "uncond.se", "lower.CL", "upper.CL"]
    parts = {name: Vec(column) for name, column in zip(names, found.table, strict=True)}
    parts["matrix.output"] = matrix(found.table.to_numpy(), None, names)
    tables = [shape for shape in shapes_of(found.blocks()) if isinstance(shape, Table)]
    return Result.showing(*tables, content=List.some(parts))


@builtin("modavg", "modavgShrink", ignoring="warn")
def averaged_coefficient(
    called: str,
    cand_set: List,
    parm: str,
    modnames: Vec | None = None,
    second_ord: bool = True,
    *,
    conf_level: float = 0.95,
    c_hat: float = 1,
) -> Result:
    shrunk = called == "modavgShrink"
    every = _listed(cand_set, modnames, "aicc" if second_ord else "aic", c_hat)
    labels = [name for _, name in sorted(zip(every.order, every, strict=True))]
    models = {
        n: m for n, m in zip(labels, cand_set.values, strict=True) if shrunk or parm in m.names
    }
    need(not any(model.translation.originals for model in models.values()), "averaging such a term")
    ranking = ranked(list(models.values()), list(models), every.criterion.kind, c_hat)
    found = model_avg(
        ranking, "full" if shrunk else "conditional", adjusted=False, level=conf_level
    )
    estimate, error, lower, upper = found.table.rows_by_key("term", unique=True)[parm][:4]
    own = (ranking[name].tidy().rows_by_key("term", unique=True) for name in ranking)
    estimates, errors = zip(*(rows.get(parm, (0.0, 0.0))[:2] for rows in own), strict=True)
    columns = {f"{ranking.criterion.label}Wt": ranking.weights, "Estimate": estimates, "SE": errors}
    limits: list[str | Figure] = [plain(lower, "Lower limit"), ",", plain(upper, "Upper limit")]
    parts = {"Mod.avg.beta": estimate, "Uncond.SE": error, "Lower.CL": lower, "Upper.CL": upper}
    return Result.showing(
        table_of(Frame.of(_scores(ranking) | columns, list(ranking))),
        Sentence(
            [f"Model-averaged estimate{' with shrinkage' * shrunk}:", plain(estimate, "Estimate")]
        ),
        Sentence(["Unconditional SE:", plain(error, "Unconditional SE")]),
        Sentence([f"{100 * conf_level:g}% Unconditional confidence interval:", *limits]),
        content=List.some({name: vec(value) for name, value in parts.items()}),
    )
