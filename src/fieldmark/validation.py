"""From what users hand to an estimator to a checked task."""

import logging
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d

from fieldmark.classes import ClassSet
from fieldmark.decision.familiarity import Familiarity
from fieldmark.decision.folds import inseparable
from fieldmark.description_scaling import fit_description_scaler
from fieldmark.errors import InputError, warn
from fieldmark.names import listing, locate
from fieldmark.task import Task, lack_descriptions

# Rows less familiar than this are left out of a pool.
_STRANGE = 0.05


def check_features(X: ArrayLike, width: int | None = None, what: str = "The features") -> np.ndarray:
    """Return `X` as a finite (n, d) float32 array."""
    if scipy.sparse.issparse(X):
        raise InputError(f"{what} are a sparse matrix, which is not supported. Convert it with toarray().")
    try:
        with np.errstate(over="ignore"):
            if np.iscomplexobj(rows := np.asarray(X)):
                raise ValueError("complex ones are not supported")
            rows = np.asarray(rows, dtype=np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be a table of numbers: {error}.") from error
    if width is not None and rows.shape == (0,):
        rows = rows.reshape(0, width)
    if rows.ndim != 2 or not rows.shape[1]:
        raise InputError(
            f"{what} must have one row per example and one column per feature, not shape {rows.shape}."
        )
    if width is not None and rows.shape[1] != width:
        raise InputError(
            f"{what} are {rows.shape[1]} wide, but the model was fitted on {width}. "
            "Use features from the encoder that the model was fitted with."
        )
    if len(rows) and not np.isfinite([rows.min(), rows.max()]).all():
        bad = np.flatnonzero(~np.isfinite(rows).all(axis=1))
        raise InputError(
            f"{what} hold NaN or infinite values in {len(bad)} of {len(rows)} rows, first at index {bad[0]}. "
            "Remove those rows or compute them again."
        )
    return rows


def column_names(X: Any) -> tuple[str, ...]:
    """Those of a DataFrame. As in scikit-learn, they count only if all are text."""
    names = tuple(getattr(X, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else ()


def named_columns(X: Any, names: tuple[str, ...]) -> Any:
    """The columns of `X` that have these names, in this order; all of `X` if either side has no names."""
    given = column_names(X)
    if not names or not given or given == names:
        return X
    if missing := sorted(set(names) - set(given)):
        raise InputError(
            f"The features lack columns that the model was fitted on: {listing(missing, given)}."
        )
    return X[list(names)]


def check_column(values: ArrayLike, n_rows: int, what: str) -> np.ndarray:
    """Return one value per row, as numbers or strings."""
    column = np.asarray(values)
    if column.shape == (n_rows, 1):
        column = column_or_1d(column, warn=True)
    if column.shape != (n_rows,):
        raise InputError(
            f"Give one of the {what} for each of the {n_rows} rows, not an array of shape {column.shape}."
        )
    return column.astype(str) if column.dtype.kind in "OS" else column


def true_columns(y: ArrayLike, n_rows: int, known: np.ndarray) -> np.ndarray:
    """The position of each row's class among those that a model knows."""
    labels = check_column(y, n_rows, "labels")
    return locate(labels, known, problem="The model does not know", fix="Add those classes first.")


def check_key(values: ArrayLike, n_rows: int) -> np.ndarray:
    """Groups or ids. A missing one becomes blank, so that it ties its row to no other."""
    key = check_column(values, n_rows, "groups or ids")
    if np.asarray(values).dtype.kind not in "OfM":
        return key
    key = key.astype(str)
    return np.where(np.isin(key, ["None", "nan", "<NA>", "NaT"]), "", key)


def check_views(views: ArrayLike, n_rows: int) -> np.ndarray:
    """Which rows are whole photos."""
    originals = check_column(views, n_rows, "views") == 0
    if n_rows and not originals.any():
        raise InputError("No training row has the view 0. Views are numbers, with 0 for the whole photo.")
    return originals


def tied_rows(task: Task, keys: Sequence[np.ndarray]) -> np.ndarray:
    """The whole photos, and the views that a key ties to one."""
    if task.originals.all():
        return np.arange(len(task.X))
    sets = inseparable(task.X, *keys)
    return np.flatnonzero(np.isin(sets, sets[task.originals]))


def check_examples(
    X: ArrayLike | None, y: ArrayLike | None, width: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and class names of examples for a fitted model; none if neither is given."""
    if X is None and y is None:
        return np.empty((0, 0), np.float32), np.empty(0, str)
    if X is None or y is None:
        raise InputError("Examples need both their features `X` and the names `y` of their classes.")
    rows = check_features(X, width)
    labels = check_column(y, len(rows), "labels")
    # NaN is the one value that differs from itself.
    if any(name is None or name != name or not str(name).strip() for name in np.asarray(y, dtype=object)):
        raise InputError("Some examples have a blank class name. Name their class, or leave them out.")
    return rows, labels


def check_pool(unlabeled: ArrayLike, width: int | None) -> np.ndarray:
    """The distinct rows in an order of their own, so that neither copies nor the given order count."""
    rows = check_features(unlabeled, width, "The unlabelled rows")
    as_bytes = rows.view(f"V{rows.itemsize * rows.shape[1]}")[:, 0]
    return np.unique(as_bytes).view(np.float32).reshape(-1, rows.shape[1])


def check_shares(shares: Mapping[Any, float] | str | None, task: Task) -> np.ndarray | None:
    """The shares of the unseen classes among themselves. A class that is not named has none."""
    if shares is None:
        return None
    if task.pool is None:
        raise InputError("Class shares describe a pool of unlabelled rows. Give the pool too.")
    values: np.ndarray = np.ones(len(task.classes))
    if isinstance(shares, Mapping):
        problem, fix = "There are shares for classes that are not in the table", "Correct the spelling."
        columns = locate(list(shares), task.classes.names, problem=problem, fix=fix)
        if not all(isinstance(share, Real) and 0 <= share < np.inf for share in shares.values()):
            raise InputError("Every class share must be a number that is not negative.")
        values = np.bincount(columns, list(shares.values()), len(values))
    elif not (isinstance(shares, str) and shares == "equal"):
        raise InputError(f"Give shares as 'equal' or as a mapping from class name to share, not {shares!r}.")
    unseen = values[task.n_seen :]
    if not unseen.sum():
        raise InputError("No unseen class has a share. Name the unseen classes that the pool holds.")
    return unseen / unseen.sum()


def check_unseen_share(share: float) -> float:
    if not (isinstance(share, Real) and 0 < share < 1):
        raise InputError(f"The unseen share must lie between 0 and 1, such as 0.05, not {share!r}.")
    return share


def useful_pool(task: Task, familiarity: Familiarity | None) -> np.ndarray | None:
    """The task's pool without the rows that look like nothing in its field, or None if too little is left."""
    pool = task.pool
    if pool is None:
        return None
    if familiarity is not None:
        parts = np.array_split(pool, len(pool) // 4096 + 1)
        familiar = np.concatenate([familiarity(part) for part in parts]) > _STRANGE
        if not familiar.all():
            logging.getLogger("fieldmark").info(
                f"Left out {(~familiar).sum():,} of {len(pool):,} unlabelled rows that look like strangers."
            )
            pool = pool[familiar]
    if len(pool) < 2:
        warn("The unlabelled pool is not used: it has fewer than two distinct rows that look like the data.")
        return None
    return pool


def require_descriptions(classes: ClassSet, seen: np.ndarray) -> None:
    blank = lack_descriptions(classes) & ~seen
    if blank.any():
        raise InputError(
            f"These classes have neither examples nor a description: {listing(classes.names[blank])}. "
            "Fill in their rows, or remove them."
        )


def make_task(
    classes: ClassSet,
    X: ArrayLike | None,
    y: ArrayLike | None,
    views: ArrayLike | None,
    blocks: Sequence[int],
    unlabeled: ArrayLike | None,
    description_scaling: str,
    seed: int | None,
) -> Task:
    if not isinstance(classes, ClassSet):
        raise InputError("`classes` must be a ClassSet. Make one with read_classes() or ClassSet().")
    if not classes.sources:
        raise InputError(
            "The classes have no traits or vectors. Add traits to the table, "
            "or use an encoder with a text side so that names count."
        )
    rows = np.empty((0, 0), np.float32) if X is None else check_features(X)
    n_rows, width = rows.shape
    # Sorting makes the result independent of the table's order.
    classes = classes.take(np.argsort(classes.names))
    labels = locate(
        check_column(() if y is None else y, n_rows, "labels"),
        classes.names,
        problem="These classes have training rows but no description",
        fix="Correct the spelling, or add a row for each to the class table.",
    )
    task, _ = Task(
        classes=classes,
        n_seen=len(classes),
        describe=fit_description_scaler(description_scaling, classes, width),
        seed=int(np.random.default_rng().integers(2**31) if seed is None else seed),
        X=rows,
        y=labels,
        originals=np.ones(n_rows, bool) if views is None else check_views(views, n_rows),
        blocks=tuple(blocks) or (width,),
        pool=None if unlabeled is None else check_pool(unlabeled, width or None),
    ).narrowed(slice(None))
    require_descriptions(task.classes, np.arange(len(classes)) < task.n_seen)
    return task
