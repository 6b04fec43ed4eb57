"""The loop: market, brain, risk, `runEpochAI`, rebalance; then mark, settle and record.

Every step first asks the chain or the store whether it is already done, so a run can be killed anywhere and resumed.
"""
