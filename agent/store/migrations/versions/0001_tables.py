"""Create the tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "battles",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("mode", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("preset", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("network", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("chain_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("explorer_url", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("deployment", sa.JSON(none_as_null=True), autoincrement=False, nullable=True),
        sa.Column("genesis", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("round_seconds", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("fee_bps", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("capital_usd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("assets", sa.JSON(), autoincrement=False, nullable=False),
        sa.Column("notes", sa.JSON(), autoincrement=False, nullable=False),
        sa.Column("first_round", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("last_round", sa.Integer(), autoincrement=False, nullable=True),
        sa.Column("settled_round", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("created_at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("ended_at", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.Column("heartbeat_at", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "leases",
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("holder", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("expires_at", sa.Double(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "agents",
        sa.Column("battle_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("slot", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("twin_of", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("avatar", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("strategy", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("source", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("brain", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("vault", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("agent_id", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.Column("max_leg_bps", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("max_daily_loss_bps", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("first_round", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("settled_round", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("rounds", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("model_rounds", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("scored_rounds", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("score_sum", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("last_sealed_round", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("opening_price", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("share_price", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("shares", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("pnl_usd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("inference_usd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("versions", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("tally", sa.JSON(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["battle_id"],
            ["battles.id"],
        ),
        sa.PrimaryKeyConstraint("battle_id", "name"),
    )
    op.create_table(
        "battle_settings",
        sa.Column("battle_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("settings", sa.JSON(), autoincrement=False, nullable=False),
        sa.Column("price_paths", sa.JSON(), autoincrement=False, nullable=False),
        sa.Column("market_fingerprint", sa.Text(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["battle_id"],
            ["battles.id"],
        ),
        sa.PrimaryKeyConstraint("battle_id"),
    )
    op.create_table(
        "decisions",
        sa.Column("battle_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("agent", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("round", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("status", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("source", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("by_model", sa.Boolean(), autoincrement=False, nullable=False),
        sa.Column("model", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("asked", sa.JSON(), autoincrement=False, nullable=False),
        sa.Column("legs", sa.JSON(), autoincrement=False, nullable=False),
        sa.Column("conviction", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("rationale", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("adjustments", sa.JSON(), autoincrement=False, nullable=False),
        sa.Column("prompt_hash", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("param_version", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("rationale_hash", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("decided_at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("sealed_at", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.Column("tx_hash", sa.Text(), autoincrement=False, nullable=True),
        sa.ForeignKeyConstraint(
            ["battle_id"],
            ["battles.id"],
        ),
        sa.PrimaryKeyConstraint("battle_id", "agent", "round"),
    )
    op.create_index("decisions_by_round", "decisions", ["battle_id", "round"], unique=False)
    op.create_table(
        "incidents",
        sa.Column("battle_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("subject", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("opened_round", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("message", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("is_open", sa.Boolean(), autoincrement=False, nullable=False),
        sa.Column("delivered", sa.Boolean(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["battle_id"],
            ["battles.id"],
        ),
        sa.PrimaryKeyConstraint("battle_id", "kind", "subject", "opened_round"),
    )
    op.create_table(
        "index_rounds",
        sa.Column("battle_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("round", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("share_price", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("total_usd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("cash_usd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("pending_deposit_usd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("pending_redeem_shares", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("vaults", sa.JSON(), autoincrement=False, nullable=False),
        sa.Column("min_epochs", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("min_score", sa.Integer(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["battle_id"],
            ["battles.id"],
        ),
        sa.PrimaryKeyConstraint("battle_id", "round"),
    )
    op.create_table(
        "memories",
        sa.Column("battle_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("agent", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("topic", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("state", sa.JSON(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["battle_id"],
            ["battles.id"],
        ),
        sa.PrimaryKeyConstraint("battle_id", "agent", "topic"),
    )
    op.create_table(
        "messages",
        sa.Column("battle_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("agent", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("round", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("source", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("text", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["battle_id"],
            ["battles.id"],
        ),
        sa.PrimaryKeyConstraint("battle_id", "agent", "round", "kind"),
    )
    op.create_index("messages_by_round", "messages", ["battle_id", "kind", "round"], unique=False)
    op.create_table(
        "mirror_orders",
        sa.Column("battle_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("agent", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("round", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("asset", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("state", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("amount_usd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("detail", sa.JSON(), autoincrement=False, nullable=False),
        sa.Column("wall_at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["battle_id"],
            ["battles.id"],
        ),
        sa.PrimaryKeyConstraint("battle_id", "agent", "round", "asset"),
    )
    op.create_table(
        "model_calls",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("battle_id", sa.Integer(), nullable=True),
        sa.Column("agent", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("wall_at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("model", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("reply_key", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("prompt_hash", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("prompt", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("reply", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("status", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("error", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("input_tokens", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("output_tokens", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("cost_usd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("reused", sa.Boolean(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["battle_id"],
            ["battles.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("model_calls_by_agent", "model_calls", ["battle_id", "agent", "at"], unique=False)
    op.create_index("model_calls_by_key", "model_calls", ["reply_key"], unique=False)
    op.create_table(
        "results",
        sa.Column("battle_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("agent", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("round", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("outcome", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("legs", sa.JSON(), autoincrement=False, nullable=False),
        sa.Column("share_price", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("return_wad", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("move_bps", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("turnover_bps", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("fee_usd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("pnl_usd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("balance_usd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("score", sa.Integer(), autoincrement=False, nullable=True),
        sa.Column("net_return", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("drawdown", sa.Double(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["battle_id"],
            ["battles.id"],
        ),
        sa.PrimaryKeyConstraint("battle_id", "agent", "round"),
    )
    op.create_index("results_by_round", "results", ["battle_id", "round"], unique=False)
    op.create_table(
        "reviews",
        sa.Column("battle_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("agent", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("round", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("step", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("status", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("source", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("model", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("version", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("params", sa.JSON(), autoincrement=False, nullable=False),
        sa.Column("previous", sa.JSON(), autoincrement=False, nullable=False),
        sa.Column("reasoning", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("warnings", sa.JSON(), autoincrement=False, nullable=False),
        sa.Column("consecutive_holds", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("trial_ends_round", sa.Integer(), autoincrement=False, nullable=True),
        sa.Column("at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["battle_id"],
            ["battles.id"],
        ),
        sa.PrimaryKeyConstraint("battle_id", "agent", "round", "step"),
    )
    op.create_table(
        "rounds",
        sa.Column("battle_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("round", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("state", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("priced_by", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("observed_at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("prices", sa.JSON(), autoincrement=False, nullable=False),
        sa.Column("block_number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("block_hash", sa.Text(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["battle_id"],
            ["battles.id"],
        ),
        sa.PrimaryKeyConstraint("battle_id", "round"),
    )
    op.create_table(
        "signatures",
        sa.Column("battle_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("round", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("reporter", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("digest", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("observed_at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("prices", sa.JSON(), autoincrement=False, nullable=False),
        sa.Column("signature", sa.LargeBinary(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["battle_id"],
            ["battles.id"],
        ),
        sa.PrimaryKeyConstraint("battle_id", "round", "reporter", "digest"),
    )
    op.create_table(
        "transactions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("battle_id", sa.Integer(), nullable=False),
        sa.Column("intent", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("round", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("sender", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("nonce", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("tx_hash", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("raw", sa.LargeBinary(), autoincrement=False, nullable=False),
        sa.Column("state", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("block_number", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.Column("block_hash", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("block_time", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.Column("gas_used", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.ForeignKeyConstraint(
            ["battle_id"],
            ["battles.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("transactions_by_intent", "transactions", ["battle_id", "intent"], unique=False)
    op.create_index("transactions_by_state", "transactions", ["battle_id", "state", "block_number"], unique=False)
