"""What the evidence model last published. All of it is worked out from the prices."""

from sqlalchemy import Double, Integer, Table

from settlewatch.store.tables.columns import key_columns, metadata, optional, required

witness_choice = Table(
    "witness_choice", metadata, *key_columns("number"), *optional(Integer, "anchor")
)

witnesses = Table(
    "witnesses",
    metadata,
    *key_columns("market_id", "place"),
    *required(Integer, "witness_id", "is_lagged"),
    sqlite_with_rowid=False,
)

# The columns of `evidence.doubts.Doubts`. Those with several values to a row are numbered.
doubts = Table(
    "doubts",
    metadata,
    *key_columns("market", "place"),
    *required(Integer, "day", "contract", "age", "kind", "source", "other_source"),
    *required(Integer, "related_0", "related_1", "related_2", "neighbours_0", "neighbours_1"),
    *optional(Double, "settle", "expected", "room", "chance_wrong", "error", "score"),
    *optional(Double, "move", "usual_move", "figure"),
    sqlite_with_rowid=False,
)
