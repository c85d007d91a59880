"""The plan of a table's columns: what each one is read as, or why it is not read."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal, get_args

from fairpick.data.people import People
from fairpick.data.redaction import Redaction

Role = Literal["number", "date", "category", "text", "embedding", "id", "constant"]
ROLES: tuple[str, ...] = get_args(Role)

# The reasons why a column is not a feature. Projects and model files store these words, so they must not change.
SENSITIVE = "sensitive: measured, never a feature"
PROXY = "the proxy label: a prior, never a feature"
WEIGHT = "the weight: how many people the row stands for, never a feature"
DROPPED = "not used: dropped"
PERSON = "not used: it identifies the person"
OUR_OWN = "not used: fairpick wrote it"
RESTATED = "not used: it only restates the sensitive column"
PROTECTED = "not used: a protected trait"
REVEALING = "not used: it nearly reveals the group"
IDENTIFIER = "not used: an identifier"
CONSTANT = "not used: the same in every row"
PERSONAL = "not used: its values are each held by only a few people"
NOT_TRANSFORMED = "not used: the transformer leaves it out"
NOT_NEEDED = "not used: the model does not need it"

ROW_ID = "row_id"
STATE_COLUMNS = ("label_status", "label_use", "labeller", "label_time")
"""What an export of labels adds to the data, beside the label."""
IMPUTED_COLUMNS = ("imputed_label", "imputed_probability", "imputed_source")


@dataclass(frozen=True, eq=False)
class ColumnPlan:
    """Everything that was given or guessed about a pool's columns. The encoder follows it and guesses nothing.

    Attributes
    ----------
    roles : dict
        The role of each feature. A transformer reads them in its own way.
    unused : dict
        The reason why each other column is not a feature.
    notations : dict
        The decimal mark, or the order of day and month, of columns that are read from text.
    traits : dict
        The protected trait of each column that holds one.
    vouched : tuple of str
        The columns that the user admitted as features.
    restating : tuple of str
        The columns that give the group away.
    person : tuple of str or None
        As ``Encoder.person``.
    holders : int array or None
        A code for the person of each row that the encoder is fitted on. None if each row counts as one.
    independent : collection of str
        The features in which different holders of a value are known to be different people.
    fewest_holders : dict
        For the columns whose values are groups of people, how many must hold a value for it to be stored.
    names : tuple of str
        The columns of people's names, whose words must not be stored from a text either.
    pooled : dict
        For each category column, the levels that are read as one because they reveal a group.
    unmarked : tuple of str
        The columns of numbers whose blanks reveal a group, and are read as the mean.
    redactions : dict
        What is taken out of a text, or out of a transformer's input, because it reveals a group.
    """

    roles: dict[str, str]
    unused: dict[str, str]
    notations: dict[str, str] = field(default_factory=dict)
    traits: dict[str, str] = field(default_factory=dict)
    vouched: tuple[str, ...] = ()
    restating: tuple[str, ...] = ()
    person: tuple[str, ...] | None = None
    holders: People | None = None
    independent: Collection[str] = ()
    fewest_holders: dict[str, int] = field(default_factory=dict)
    names: tuple[str, ...] = ()
    pooled: dict[str, tuple[str, ...]] = field(default_factory=dict)
    unmarked: tuple[str, ...] = ()
    redactions: dict[str, Redaction] = field(default_factory=dict)
