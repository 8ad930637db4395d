"""What a column's name says about its role. Patterns match the whole of `header_words(name)`."""

import re
import unicodedata
from collections.abc import Collection

# In order of preference.
CLASS_WORDS = (
    *("class", "class name", "classname", "classes", "class label", "label", "labels", "label name"),
    *("species", "species name", "name", "names", "scientific name", "common name", "taxon", "category"),
)
PATH_WORDS = (
    *("path", "paths", "file path", "filepath", "image path", "img path", "photo path", "relative path"),
    *("file", "filename", "file name", "image file", "image name", "image", "img", "photo", "picture"),
)
DESCRIPTION = re.compile(
    r"(?:\w+ )?descriptions?(?: \w+)?|(?:desc|texts?|summary|definition|captions?)(?: \d+)?"
)
PROMPT = re.compile(r"(?:text )?prompts?(?: \d+)?")
ALIASES = re.compile(r"(?:alias|aliases|synonyms?|aka|also known as|other names)(?: \d+)?")
BOOKKEEPING = "it is about the photos"
SAMPLE_SIZE = "it counts what was measured"
INFERRED = "it marks inferred values"

_OF_WHAT = (
    "(?:taxon|taxonomic|species|class|label|catalog|catalogue|part|item|serial|row"
    "|record|entry|sample|specimen|sort|line|gbif|itis|ncbi)"
)
_IDENTIFIER = re.compile(
    rf"(?:.* )?(?:ids?|uid|uuid|guid|wnid|synset|url|uri|doi|isbn|tsn|sku)(?: \d+)?|id .*"
    rf"|{_OF_WHAT} ?(?:id|key|code|number|num|no|nr|index|idx)"
)
_COUNTER = re.compile(
    r"index|idx|index level \d+|level 0|no|nr|num|number|s no|row|sequence|seq|key|code"
    r"|accession|serial|label|class|(?:sort )?order"
)
_NOTES = (
    r"(?:sources?|refs?|references?|citations?|authors?|authority"
    r"|notes?|remarks?|comments?|credits?|licen[cs]e)"
)
_PROVENANCE = re.compile(
    rf"(?:(?:data|info|photo|image|trait|literature) )?{_NOTES}(?: \d+)?|references? .*|link|date|timestamp"
    r"|(?:last |date )?(?:added|created|updated|modified|checked|entered|recorded|verified)(?: by| on| at)?"
)
_NOTES_ON = re.compile(rf"(.+?) {_NOTES}(?: .*)?|{_NOTES} (?:of |for |on )?(.+)")
_BOOKKEEPING = re.compile(
    r"split|(?:is )?(?:un)?seen|seen unseen|folder"
    r"|(?:has |n |num |number of )(?:photos|images)|photos|images|(?:photo|image) count"
)
_MEASURED = "(?:specimens|samples|individuals|records|observations|measurements|measures)"
_SAMPLE_SIZE = re.compile(
    rf"sample size|specimens|(?:specimen|sample|record|observation) count|{_MEASURED} (?:measured|examined)"
    rf"|(?:total|complete|n|no|nr|num|number)(?: number)?(?: of)? {_MEASURED}(?: measured| examined)?"
)
_INFERRED = re.compile(r"inference|imputation|(?:is |(.+) )?(?:inferred|imputed)|(?:inferred|imputed) (.+)")
_OTHER_NAME = re.compile(
    r"(?:(?:common|scientific|latin|english|local|full|short|display|class|species) )?name"
)


def header_words(name: str) -> str:
    """`Avibase.ID1` becomes `avibase id 1`, and `fileName` becomes `file name`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


def names_a_role(name: str) -> bool:
    """Whether a cell reads like the header of one of the columns that fieldmark looks for."""
    words = header_words(name[:40])
    return (
        words in CLASS_WORDS
        or words in PATH_WORDS
        or words in ("description", "prompt", "split", "id", "ids")
    )


def holds_texts(words: str) -> bool:
    return any(pattern.fullmatch(words) for pattern in (DESCRIPTION, PROMPT, ALIASES))


def is_identifier(words: str) -> bool:
    return _IDENTIFIER.fullmatch(words) is not None


def may_count_rows(words: str) -> bool:
    """Whether distinct whole numbers under this name would be a numbering."""
    return _COUNTER.fullmatch(words) is not None


def why_no_trait(words: str, others: Collection[str]) -> str:
    """Why a column of this name does not describe a class, or nothing. `others` are the other headers."""
    if is_identifier(words) or _OTHER_NAME.fullmatch(words):
        return "it only identifies"
    # `Mass source` is about the column `Mass`, whereas `Food source` is a trait.
    about = _NOTES_ON.fullmatch(words)
    if _PROVENANCE.fullmatch(words) or (about and (about[1] or about[2]) in others):
        return "it holds sources or notes"
    # Likewise `Mass imputed` is a flag only beside `Mass`.
    flag = _INFERRED.fullmatch(words)
    if flag and (flag[1] or flag[2] or "data") in ("traits", "values", "data", *others):
        return INFERRED
    if _SAMPLE_SIZE.fullmatch(words):
        return SAMPLE_SIZE
    return BOOKKEEPING if _BOOKKEEPING.fullmatch(words) else ""
