"""The Python ledger against the real contracts, to the unit, over random decisions, prices and flows."""

import random
from collections import Counter

import pytest
from support.rig import ASSETS, open_rig

from agent.battle.books import Books
from agent.chain.errors import RevertError
from agent.decision import Leg
from agent.ledger import Boundary, Outcome, Rails
from agent.ledger.index import Gates
from agent.ledger.timing import mark_tolerance, seal_lead, skip_delay
from agent.units import BPS, DAY, HOUR, MINUTE, WAD
from agent.verify.audit import audit

ROUNDS = 70
RAILS = [Rails(), Rails(), Rails(), Rails(), Rails(2_500, 300), Rails(BPS, 1_000)]
WINNERS = 4
"""The first vaults mostly hold what will rise, so that the index funds them, past a total weight of 1."""


class Game:
    def __init__(self, rig, seed):
        self.rig, self.arena, self.random = rig, rig.arena, random.Random(seed)
        self.books, self.seen, self.sealed, self.unpriced = Books(rig.arena.gates), Counter(), {}, []

    def play_round(self):
        rig, draw = self.rig, self.random
        if len(rig.vaults) < len(RAILS):
            rig.launch(RAILS[len(rig.vaults)])
        moves = {asset: draw.choice([0.02, 0.02, 0.02, 0.15]) * draw.gauss(0, 1) for asset in ASSETS}
        decisions = {vault: self.legs(place, moves) for place, vault in enumerate(rig.vaults) if draw.random() < 0.85}
        if decisions:
            rig.seal(decisions)
            self.sealed |= {(vault, rig.round + 1): legs for vault, legs in decisions.items()}
        for _ in range(draw.randrange(5)):
            self.attempt(
                draw.choice([self.deposit, self.deposit, self.redeem, self.redeem, self.recall, self.allocate])
            )

        rig.reach_boundary()
        if draw.random() < 0.1:
            self.unpriced.append(rig.round)
        else:
            rig.mark()
            self.skip()
        rig.prices = {asset: max(1, int(price * max(0.2, 1 + moves[asset]))) for asset, price in rig.prices.items()}
        if draw.random() < 0.85:
            self.settle(draw.choice([1, 20, 20, 20]))

    def legs(self, place, moves):
        draw, most = self.random, RAILS[place].max_leg_bps
        if place < WINNERS and draw.random() < 0.85:
            return (Leg(max(moves, key=moves.get), draw.randint(2_000, BPS)),)
        assets = draw.sample(ASSETS, draw.randrange(5))
        return tuple(Leg(asset, draw.randint(1, min(most, BPS // len(assets)))) for asset in assets)

    def attempt(self, action):
        try:
            action()
        except RevertError as error:
            # The index takes no request and makes no move while a holding is behind.
            assert error.name == "VaultNotSettled"

    def fund(self):
        return self.random.choice([self.arena.index, self.arena.vault(self.random.choice(self.rig.vaults))])

    def deposit(self):
        amount = self.random.randint(1, 10 ** self.random.choice([3, 20, 22, 24]))
        self.rig.deposit(self.fund(), amount)

    def redeem(self):
        fund, depositor = self.fund(), self.rig.depositor
        if amount := fund.read("maxDeposit", depositor.address):
            self.rig.send(fund.call("deposit(uint256,address)", amount, depositor.address), depositor)
        if held := fund.read("balanceOf", depositor.address):
            shares = self.random.choice([held, self.random.randint(1, held)])
            self.rig.send(fund.call("requestRedeem", shares, depositor.address, depositor.address), depositor)

    def recall(self):
        self.rig.send(self.arena.index.call("recall"))

    def allocate(self):
        candidates = [vault for vault in self.rig.vaults if self.random.random() < 0.8]
        self.rig.send(self.arena.index.call("allocate", sorted(candidates, key=str.lower)))

    def skip(self):
        delay_rounds = skip_delay(self.rig.grid.round_seconds) / self.rig.grid.round_seconds
        if self.unpriced and self.rig.round - self.unpriced[-1] >= delay_rounds:
            while self.unpriced:
                boundary = self.unpriced.pop()
                self.rig.send(self.arena.market.call("skip", boundary, boundary))

    def settle(self, steps=20):
        self.rig.settle(steps)
        self.attempt(lambda: self.rig.send(self.arena.index.call("settle")))
        status = self.books.fetch_status(self.arena, None)
        for page in self.books.follow(self.arena, status, status.settled_through(self.rig.round)):
            self.books.cross(page)  # Compares share prices, outcomes and every fill, the index's too.
            self.tally(page)
        if self.books.boundary == self.rig.round:
            self.compare()

    def tally(self, page):
        self.seen[page.state] += 1
        self.seen["index redemption"] += bool(page.index_redemptions.returned and self.books.index.holdings)
        self.seen["scaled down"] += sum(self.books.weights()[vault] for vault in self.books.index.holdings) > WAD
        for vault, entry in page.entries.items():
            assert (entry.legs if entry.outcome else None) == self.sealed.get((vault, page.boundary))
            self.seen[entry.outcome.name] += 1
            self.seen["redemption"] += bool(entry.redemptions.returned)

    def compare(self):
        for address, account in self.books.accounts.items():
            chain, ledger, evidence = self.arena.vault(address), account.vault, account.vault.evidence
            books = [chain.read(name) for name in ("totalManagedUSD", "tradableUSD", "totalSupply", "epochRound")]
            assert books == [ledger.managed_usd, ledger.tradable_usd, ledger.supply, ledger.epoch_round]
            for asset, units in ledger.holdings:
                assert chain.read("accountedHoldings", ASSETS.index(asset)) == units
            totals = evidence.through, evidence.decided, evidence.score_sum, evidence.last_position_round
            assert chain.read("evidence") == (evidence.s, evidence.q, *totals)
            assert self.arena.index.read("weightOf", address) == self.books.weights()[address]
        assert self.arena.index.read("totalAssets") == self.books.index.total_usd(self.books.prices())
        assert self.arena.index.read("totalSupply") == self.books.index.supply

    def halt(self):
        rig = self.rig
        rig.seal({vault: (Leg("mETH", 2_000),) for vault in rig.vaults})
        self.sealed |= {(vault, rig.round + 1): (Leg("mETH", 2_000),) for vault in rig.vaults}
        rig.round += self.arena.market.read("gracePeriod") // rig.grid.round_seconds + 1
        rig.reach_boundary()
        rig.send(self.arena.market.call("halt"))
        while self.unpriced and self.unpriced[-1] > self.arena.market.read("latestMark"):
            self.unpriced.pop()
        self.skip()
        self.settle()
        for _ in range(6):
            self.redeem()
        rig.reach_boundary()
        self.settle()


@pytest.mark.parametrize(("seed", "round_seconds", "fee_bps"), [(1, 4 * HOUR, 10), (2, 2 * DAY, 37)])
def test_the_ledger_equals_the_contracts(tmp_path, seed, round_seconds, fee_bps):
    with open_rig(tmp_path, round_seconds, Gates(5, 49), fee_bps) as rig:
        game = Game(rig, seed)
        for _ in range(ROUNDS):
            game.play_round()
        game.halt()
        assert game.books.boundary == rig.round
        report = audit(rig.arena, [])  # Adds each score in the ValidationRegistry, and the index's holdings.

    assert report.counts["scores"] > 200
    assert report.counts["index_actions"] > 10
    reached = {kind for kind, times in game.seen.items() if times}
    assert reached >= {
        Boundary.MARKED,
        Boundary.SKIPPED,
        Boundary.HALTED,
        "redemption",
        "index redemption",
        "scaled down",
    }
    assert reached >= {outcome.name for outcome in Outcome} - {Outcome.SEALED.name}


@pytest.mark.parametrize("round_seconds", [MINUTE, 2 * DAY])
def test_delays_follow_the_round_length_as_in_the_market(tmp_path, round_seconds):
    with open_rig(tmp_path, round_seconds) as rig:
        found = [rig.arena.market.read(name) for name in ("sealLead", "markTolerance", "skipDelay")]
    assert found == [delay(round_seconds) for delay in (seal_lead, mark_tolerance, skip_delay)]
