"""Tables of criteria as bbmle and glmulti give them."""

import numpy as np

from modsel.models.likelihood import CriterionKind
from modsel.models.linear.model import LinearFit
from modsel.selection.search.dredging import dredge
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.averaging import named_models, ranked
from modsel.transcripts.replay.library.criteria import widened
from modsel.transcripts.replay.library.fitting import FIT_COST
from modsel.transcripts.replay.model import Classical
from modsel.transcripts.replay.objects import List, Result
from modsel.transcripts.replay.printing import table_of
from modsel.transcripts.replay.registry import Dots, builtin, method
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Frame, Value, Vec, numbered, vec

_MOST_TERMS = 12
_CRITERIA: dict[str, CriterionKind] = {"AICtab": "aic", "AICctab": "aicc", "BICtab": "bic"}


@builtin(*_CRITERIA)
def criteria_table(
    context: Context,
    called: str,
    dots: Dots,
    *,
    mnames: Vec | None = None,
    weights: bool = False,
    delta: bool = True,
    base: bool = False,
    logLik: bool = False,
    sort: bool = True,
    nobs: int | None = None,
) -> Result:
    need(not any(dots.names), "a table of criteria with such options")
    models, names = named_models(list(dots), dots, "model")
    names = mnames.texts() if mnames else names
    ranking = ranked(models, numbered(len(models)), _CRITERIA[called])
    need(nobs in (None, ranking.nobs), "another `nobs` than the rows")
    label, rating = ranking.criterion.label, ranking.rating
    columns: dict[str, Value] = {"logLik": rating.loglik} if logLik and base else {}
    columns |= {label: rating.score} if base else {}
    columns |= {"dLogLik": rating.loglik - rating.loglik.min()} if logLik and delta else {}
    columns |= {f"d{label}": ranking.delta} if delta else {}
    columns |= {"df": rating.k} | ({"weight": ranking.weights} if weights else {})
    frame = Frame.of(columns, [names[at] for at in ranking.order])
    frame = frame if sort else frame.take(vec(np.argsort(ranking.order)).data)
    return context.session.quotable(Result.showing(table_of(frame), content=frame))


class Screening(List):
    """What ``glmulti`` finds, as its summary lists it."""


@builtin("glmulti", ignoring="plotty report")
def glmulti(
    context: Context,
    y: Classical,
    *,
    level: int = 2,
    crit: CriterionKind = "aic",
    confsetsize: int = 100,
    method: str = "h",
) -> Result:
    fit = widened(y)[0].fit
    need(isinstance(fit, LinearFit), "`glmulti` of a GLM, whose family it may lose,")
    mains = all(len(term) == 1 for term in fit.model.formula.terms)
    need(mains and len(fit.terms) <= _MOST_TERMS and level == 1 and method == "h", "this `glmulti`")
    context.session.spend(FIT_COST + 2 ** len(fit.terms) // 8)
    ranking = dredge(fit, criterion=crit).head(confsetsize, renormalise=True)
    parts = {"level": level, "confsetsize": confsetsize, "bestic": ranking.rating.score[0]}
    parts |= {"icvalues": ranking.rating.score, "modelweights": ranking.weights}
    return Result(list, source=Screening.of({name: vec(x) for name, x in parts.items()}))


@method("summary")
def summary(object: Screening) -> List:
    return List(object.values, object.names, placed=0)
