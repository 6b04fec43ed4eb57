"""The store's tables. The chain is the truth for money; these hold words and what is derived.

Times are Unix seconds on the battle's clock unless a column says otherwise. `Amount` columns are exact integers:
dollars and shares as WADs. A table in `PUBLIC` may be read by anyone who has the dashboard's key.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

from agent.store.types import Amount

metadata = MetaData()


def _column(name: str, kind: Any, *, key: bool = False, null: bool = False) -> Column[Any]:
    return Column(name, kind, primary_key=key, nullable=null, autoincrement=False)


def _battle() -> Column[int]:
    return Column("battle_id", Integer, ForeignKey("battles.id"), primary_key=True, autoincrement=False)


def _agent_round() -> tuple[Column[Any], ...]:
    return _battle(), _column("agent", Text, key=True), _column("round", Integer, key=True)


battles = Table(
    "battles",
    metadata,
    Column("id", Integer, primary_key=True),
    _column("status", Text),  # active, ending (asked to stop) or ended
    _column("mode", Text),
    _column("preset", Text),
    _column("network", Text),  # local, a network's name, or rpc
    _column("chain_id", BigInteger),
    _column("explorer_url", Text, null=True),
    _column("deployment", JSON(none_as_null=True), null=True),  # as in deployed.json
    _column("genesis", BigInteger),
    _column("round_seconds", Integer),
    _column("fee_bps", Integer),
    _column("capital_usd", Amount),
    _column("assets", JSON),  # symbols, in the Market's order
    _column("notes", JSON),  # lines about the market: assets left out, modelled lines
    _column("first_round", Integer),
    _column("last_round", Integer, null=True),  # the last to be played, once that is known
    _column("settled_round", Integer),  # the newest with results; first_round - 1 before any
    _column("created_at", BigInteger),  # wall clock
    _column("ended_at", BigInteger, null=True),  # wall clock
    _column("heartbeat_at", BigInteger, null=True),  # wall clock; a runner writes it every few seconds
)

battle_settings = Table(
    "battle_settings",
    metadata,
    _battle(),
    _column("settings", JSON),
    _column("price_paths", JSON),
    _column("market_fingerprint", Text),
    _column("declared", Boolean),  # made by `battle start` or `launch`, so a run needs no flags to play it
)

agents = Table(
    "agents",
    metadata,
    _battle(),
    _column("name", Text, key=True),
    _column("slot", Integer),  # order of joining, from 0; fixes its colour
    _column("kind", Text),  # agent, baseline or twin
    _column("twin_of", Text, null=True),
    _column("avatar", Text),
    _column("strategy", Text),
    _column("source", Text),  # rule, model, custom; outside when its runner uses another store
    _column("brain", Text),
    _column("vault", Text, null=True),
    _column("agent_id", BigInteger, null=True),
    _column("max_leg_bps", Integer),
    _column("max_daily_loss_bps", Integer),
    _column("first_round", Integer),
    # Running totals, so that no page reads the whole history.
    _column("settled_round", Integer),
    _column("rounds", Integer),  # settled rounds since it joined
    _column("model_rounds", Integer),  # those that a model really decided
    _column("scored_rounds", Integer),
    _column("score_sum", BigInteger),
    _column("last_sealed_round", Integer),  # 0 before any
    _column("opening_price", Amount),  # its share price when it joined
    _column("share_price", Amount),
    _column("shares", Amount),
    _column("pnl_usd", Amount),
    _column("inference_usd", Amount),
    _column("versions", Integer),  # parameter versions tried
    _column("tally", JSON),  # stats.Tally of its returns
)

decisions = Table(
    "decisions",
    metadata,
    *_agent_round(),
    _column("status", Text),
    _column("source", Text),
    _column("by_model", Boolean),
    _column("model", Text),  # the brain's label
    _column("asked", JSON),  # legs before risk: [{"asset", "size_bps"}]
    _column("legs", JSON),
    _column("conviction", Double),
    _column("rationale", Text),
    _column("adjustments", JSON),
    _column("prompt_hash", Text),  # empty when no model was asked
    _column("param_version", Integer),
    _column("rationale_hash", Text, null=True),  # 0x...; as sealed, read back from the chain
    _column("decided_at", BigInteger),
    _column("sealed_at", BigInteger, null=True),
    _column("tx_hash", Text, null=True),
    Index("decisions_by_round", "battle_id", "round"),
)

results = Table(  # one row for each agent, baseline and twin in each settled round
    "results",
    metadata,
    *_agent_round(),
    _column("outcome", Text),  # traded, railed, void, or none when nothing was sealed
    _column("legs", JSON),  # what was really held
    _column("share_price", Amount),  # at the round's end
    _column("return_wad", Amount),  # net of fees
    _column("move_bps", Double),  # how the held assets moved, weighted by size; 0 in cash
    _column("turnover_bps", Integer),
    _column("fee_usd", Amount),
    _column("pnl_usd", Amount),
    _column("balance_usd", Amount),
    _column("score", Integer, null=True),
    _column("net_return", Double),  # since it joined, net of fees and inference, as a fraction
    _column("drawdown", Double),  # below its peak, as a fraction from 0 to 1
    Index("results_by_round", "battle_id", "round"),
)

rounds = Table(  # one row for each resolved boundary; round r is scored by the prices of rows r and r + 1
    "rounds",
    metadata,
    _battle(),
    _column("round", Integer, key=True),
    _column("state", Text),  # marked, skipped or halted
    _column("priced_by", Integer),  # the boundary whose mark prices this one
    _column("observed_at", BigInteger),
    _column("prices", JSON),  # {symbol: "integer in units of PRICE_SCALE"}
    _column("block_number", BigInteger),  # the block at which it was read
    _column("block_hash", Text),
)

index_rounds = Table(  # the index during a round, once the boundary that opened it is settled
    "index_rounds",
    metadata,
    _battle(),
    _column("round", Integer, key=True),
    _column("share_price", Amount),
    _column("total_usd", Amount),
    _column("cash_usd", Amount),
    _column("pending_deposit_usd", Amount),
    _column("pending_redeem_shares", Amount),
    # [{"agent", "held", "target", "strength", "decided", "average_score", "standing", "listed"}]; held and target
    # are fractions of the index, strength is s/sqrt(q) against a threshold of 1, standing is a ledger.index.Standing.
    _column("vaults", JSON),
    _column("min_epochs", Integer),
    _column("min_score", Integer),
)

reviews = Table(
    "reviews",
    metadata,
    *_agent_round(),
    _column("step", Integer, key=True),  # 0 for a trial's verdict, 1 for a review, when both fall in one round
    _column("status", Text),  # changed, unchanged, commented (during a trial), held, kept or rolled_back
    _column("source", Text),
    _column("model", Text),
    _column("version", Integer),  # in force afterwards, from 1
    _column("params", JSON),  # in force afterwards
    _column("previous", JSON),  # in force before
    _column("reasoning", Text),  # for a hold, the cause
    _column("warnings", JSON),
    _column("consecutive_holds", Integer),
    _column("trial_ends_round", Integer, null=True),  # set while a trial runs
    _column("at", BigInteger),
)

messages = Table(
    "messages",
    metadata,
    *_agent_round(),  # the announcer's rows have the agent "announcer"
    _column("kind", Text, key=True),  # taunt or commentary
    _column("source", Text),
    _column("text", Text),
    _column("at", BigInteger),
    Index("messages_by_round", "battle_id", "kind", "round"),
)

memories = Table(  # what an agent needs to resume: its tactics, its learner, a baseline's ledger
    "memories",
    metadata,
    _battle(),
    _column("agent", Text, key=True),
    _column("topic", Text, key=True),
    _column("state", JSON),
)

model_calls = Table(
    "model_calls",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("battle_id", Integer, ForeignKey("battles.id")),  # null for a backtest's calls
    _column("agent", Text),
    _column("at", BigInteger),
    _column("wall_at", BigInteger),  # the daily cap limits real spending, so it follows the wall clock
    _column("model", Text),
    _column("reply_key", Text),  # equal when the same model was asked the same thing
    _column("prompt_hash", Text),
    _column("prompt", Text),
    _column("reply", Text),
    _column("status", Text),
    _column("error", Text),
    _column("input_tokens", Integer),
    _column("output_tokens", Integer),
    _column("cost_usd", Amount),
    _column("reused", Boolean),
    Index("model_calls_by_key", "reply_key"),
    Index("model_calls_by_agent", "battle_id", "agent", "at"),
)

transactions = Table(  # the journal: each is saved, signed, before it is sent
    "transactions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("battle_id", Integer, ForeignKey("battles.id"), nullable=False),
    _column("intent", Text),  # what it is for, such as "seal:7:0"; a replacement has the same intent and nonce
    _column("round", Integer),  # the round whose gas it counts toward; 0 for set-up
    _column("sender", Text),
    _column("nonce", BigInteger),
    _column("tx_hash", Text),
    _column("raw", LargeBinary),
    _column("state", Text),  # pending, mined, reverted or dropped
    _column("block_number", BigInteger, null=True),
    _column("block_hash", Text, null=True),
    _column("block_time", BigInteger, null=True),
    _column("gas_used", BigInteger, null=True),
    Index("transactions_by_intent", "battle_id", "intent"),
    Index("transactions_by_state", "battle_id", "state", "block_number"),
)

signatures = Table(  # how reporters in separate processes gather M of N
    "signatures",
    metadata,
    _battle(),
    _column("round", Integer, key=True),
    _column("reporter", Text, key=True),
    _column("digest", Text, key=True),
    _column("observed_at", BigInteger),
    _column("prices", JSON),
    _column("signature", LargeBinary),
)

leases = Table(
    "leases",
    metadata,
    _column("name", Text, key=True),
    _column("holder", Text),
    _column("expires_at", Double),  # wall clock
)

incidents = Table(
    "incidents",
    metadata,
    _battle(),
    _column("kind", Text, key=True),
    _column("subject", Text, key=True),
    _column("opened_round", Integer, key=True),
    _column("message", Text),
    _column("is_open", Boolean),
    _column("delivered", Boolean),
)

mirror_orders = Table(
    "mirror_orders",
    metadata,
    *_agent_round(),
    _column("asset", Text, key=True),
    _column("state", Text),
    _column("amount_usd", Amount),
    _column("detail", JSON),
    _column("wall_at", BigInteger),
)

PUBLIC = (battles, agents, decisions, results, rounds, index_rounds, reviews, messages)
