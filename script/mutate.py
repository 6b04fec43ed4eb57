"""Break each promise of the contracts on purpose, in a scratch copy, and print the tests that notice.

Run it by hand, with forge on the path: `python script/mutate.py [WORD...]`. Words pick mutants by their description.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
# It keeps its build between runs, so that only what changed is compiled.
SCRATCH = ROOT / "cache/mutants"
COPIED = ("src", "script", "test/solidity/utils", "test/solidity/invariant", "test/solidity/attacks")
FORGE_SETTINGS = {
    # A change inside a function then recompiles its contract and none of the tests.
    "FOUNDRY_DYNAMIC_TEST_LINKING": "true",
    "FOUNDRY_INVARIANT_SHRINK_RUN_LIMIT": "0",
    # A tenth of CI's campaign, with the same seed: what this catches, CI catches.
    "FOUNDRY_INVARIANT_RUNS": "10",
}


class Mutant(NamedTuple):
    description: str
    file: str
    original: str
    broken: str


MUTANTS = (
    Mutant(
        "1 no hindsight: a round that has started can be sealed",
        "StrategyVault.sol",
        "market.requireSealable(round);",
        "",
    ),
    Mutant(
        "1 no hindsight: a sealed decision can be replaced",
        "StrategyVault.sol",
        "if (round == _agenda.lastSealed) revert AlreadySealed(round);",
        "",
    ),
    Mutant(
        "2 no custody: one reporter's signature counts twice",
        "ReporterQuorum.sol",
        "signer <= previous",
        "signer < previous",
    ),
    Mutant(
        "2 no custody: anyone can claim a depositor's dollars",
        "AsyncVault.sol",
        "_requireOperator(controller);\n        emit Withdraw",
        "emit Withdraw",
    ),
    Mutant(
        "3 exit: a halt prices nothing",
        "Market.sol",
        "return (Boundary.Halted, latestMark);",
        "return (Boundary.Pending, 0);",
    ),
    Mutant(
        "4 ledger: a vault counts the tokens that were sent to it",
        "StrategyVault.sol",
        "= (_legs, _firstUnits);",
        "= (_legs, _legs.isCash() ? 0 : market.tokens()[_legs.assetAt(0)].balanceOf(address(this)).toUint128());",
    ),
    Mutant(
        "5 fair flows: requests are filled at the last boundary's book",
        "StrategyVault.sol",
        "_fill(boundary, bookUSD, bookUSD)",
        "_fill(boundary, totalManagedUSD, bookUSD)",
    ),
    Mutant(
        "5 fair flows: an index leaver takes no slice of the cash on its way into vaults",
        "AllocationController.sol",
        "Math.mulDiv(holding.allocatingUSD, shares, stayingShares, Math.Rounding.Ceil)",
        "0",
    ),
    Mutant(
        "6 nothing hidden: an answer needs the owner's approval",
        "ValidationRegistry.sol",
        "if (response > MAX_RESPONSE)",
        "if (response > MAX_RESPONSE || !getIdentityRegistry.isAuthorizedOrOwner(msg.sender, pair.agentId))",
    ),
    Mutant(
        "7 flat cost: sealing reads every earlier round",
        "StrategyVault.sol",
        "rationaleHashOf[round] = rationaleHash;",
        "for (uint32 i; i < round; ++i) require(_rounds[i].salt < 1000);\nrationaleHashOf[round] = rationaleHash;",
    ),
    Mutant(
        "solvency: the index books a whole batch of shares as its own",
        "AllocationController.sol",
        "Math.mulDiv(holding.allocatingUSD, deposits.returned, deposits.requested)",
        "deposits.returned",
    ),
    Mutant(
        "round trip: a deposit's shares round up",
        "AsyncVault.sol",
        "Math.mulDiv(assets, supply, Math.max(bookUSD, 1))",
        "Math.mulDiv(assets, supply, Math.max(bookUSD, 1), Math.Rounding.Ceil)",
    ),
    Mutant(
        "index weights: dust in the yield line counts as skill",
        "libraries/Evidence.sol",
        "FLOOR_AT_4H * FLOOR_AT_4H * roundLength",
        "0 * roundLength",
    ),
)


def copy_project() -> None:
    for folder in COPIED:
        shutil.rmtree(SCRATCH / folder, ignore_errors=True)
        shutil.copytree(ROOT / folder, SCRATCH / folder)
    shutil.copy(ROOT / "foundry.toml", SCRATCH)
    (SCRATCH / "node_modules").unlink(missing_ok=True)
    (SCRATCH / "node_modules").symlink_to(ROOT / "node_modules")


def failing_tests() -> list[str]:
    """Run the attacks, and the invariants up to their first failure."""
    # Forge would replay the previous mutant's failing calls before it tried new ones.
    shutil.rmtree(SCRATCH / "cache/invariant", ignore_errors=True)
    run = subprocess.run(
        ["forge", "test", "--json", "--root", "."],
        cwd=SCRATCH,
        env=os.environ | FORGE_SETTINGS,
        capture_output=True,
        text=True,
    )
    if not run.stdout.startswith("{"):
        sys.exit(f"forge ran no tests:\n{run.stdout}{run.stderr}")
    return [
        f"{name} {result['reason'] or ''}"[:150]
        for suite in json.loads(run.stdout).values()
        for name, result in suite["test_results"].items()
        if result["status"] == "Failure"
    ]


def tests_that_catch(mutant: Mutant) -> list[str]:
    path = SCRATCH / "src" / mutant.file
    source = path.read_text()
    if source.count(mutant.original) != 1:
        sys.exit(f"{mutant.file} must hold exactly one {mutant.original!r}")
    path.write_text(source.replace(mutant.original, mutant.broken))
    failures = failing_tests()
    path.write_text(source)
    return failures


def main(words: list[str]) -> int:
    chosen = [mutant for mutant in MUTANTS if not words or any(word in mutant.description for word in words)]
    missed = 0
    copy_project()
    if failures := failing_tests():
        sys.exit("These fail with nothing broken:\n" + "\n".join(failures))
    for mutant in chosen:
        failures = tests_that_catch(mutant)
        missed += not failures
        print(mutant.description, *(failures or ["MISSED"]), sep="\n    ", flush=True)
    print(f"{len(chosen) - missed} of {len(chosen)} caught")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
