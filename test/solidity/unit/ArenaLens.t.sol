// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {AllocationController} from "../../../src/AllocationController.sol";
import {ArenaLens} from "../../../src/ArenaLens.sol";
import {Boundary, Outcome} from "../../../src/libraries/Types.sol";
import {UnitTest} from "../utils/UnitTest.sol";

contract ArenaLensTest is UnitTest {
    ArenaLens private lens;

    function setUp() public override {
        super.setUp();
        lens = stack.lens;
        _launch();
        _launch(5_000, 700);
        _fund(index, 1_000e18);
    }

    function test_Status_SaysWhatIsWaiting() public {
        _seal(vaults[1], _cash());
        _requestRedeem(index, depositor, 1);
        _mark(_reachBoundary());
        ArenaLens.Status memory status = lens.status(vaults);
        assertEq(abi.encode(status.time, status.latestMark, status.halted), abi.encode(GENESIS + 2 * ROUND, 2, false));
        assertEq(abi.encode(status.vaultCount, status.indexOpenBoundary, status.indexActionCount), abi.encode(2, 2, 1));
        assertEq(abi.encode(status.nextBoundaries[0], status.nextStates[0]), abi.encode(0, Boundary.Pending));
        assertEq(abi.encode(status.nextBoundaries[1], status.nextStates[1]), abi.encode(2, Boundary.Marked));
    }

    function test_Agents_ArePaged() public view {
        assertEq(lens.agents(0, 1).length, 1);
        assertEq(lens.agents(3, 9).length, 0);
        ArenaLens.Agent[] memory list = lens.agents(1, type(uint256).max);
        assertEq(list.length, 1);
        assertEq(list[0].name, bytes("Momentum Alpha"));
        assertEq(abi.encode(list[0].vault, list[0].trader), abi.encode(vaults[1], trader));
        assertEq(abi.encode(list[0].terms), abi.encode(1, 0, 5_000, 700));
    }

    function test_IndexActions_ArePaged() public {
        for (uint256 shares = 1; shares <= 3; ++shares) {
            _requestRedeem(index, depositor, shares);
        }
        assertEq(lens.indexActions(0, 2).length, 2);
        assertEq(lens.indexActions(4, 2).length, 0);
        AllocationController.Action[] memory list = lens.indexActions(1, 9);
        assertEq(list.length, 2);
        assertEq(abi.encode(list[1]), abi.encode(2, AllocationController.Kind.Redeem, 3));
    }

    function test_History_HoldsEachBoundary() public {
        _seal(vaults[1], _legs(FBTC, 5_000));
        _requestDeposit(vaults[1], depositor, 90e18);
        _cross();
        ArenaLens.Page[] memory pages = lens.history(vaults, 1, 3);
        assertEq(abi.encode(pages[0].indexDeposits, pages[0].indexRedemptions), abi.encode(990e18, 990e18, 0, 0));
        assertEq(abi.encode(pages[1].state, pages[1].pricedBy), abi.encode(Boundary.Marked, 2));
        assertEq(pages[1].observedAt, GENESIS + 2 * ROUND);
        assertEq(pages[1].prices, prices);
        assertEq(pages[2].prices.length, 0);
        assertFalse(pages[1].crossings[0].crossed);

        ArenaLens.Crossing memory crossing = pages[1].crossings[1];
        assertEq(abi.encode(crossing.crossed, crossing.outcome), abi.encode(true, Outcome.Traded));
        assertEq(abi.encode(crossing.legs.unpack()), abi.encode(_legs(FBTC, 5_000)));
        assertEq(abi.encode(crossing.sealedAt, crossing.sharePrice), abi.encode(GENESIS + ROUND, 1e18));
        assertEq(crossing.rationaleHash, keccak256(abi.encode(2)));
        assertEq(abi.encode(crossing.deposits, crossing.redemptions), abi.encode(90e18, 90e18, 0, 0));
    }

    function test_Scores_TellZeroFromNoAnswer() public {
        _seal(vaults[0], _legs(METH, 10_000));
        _cross();
        _seal(vaults[0], _cash());
        _movePrice(METH, -6_000);
        _cross();
        _seal(vaults[0], _cash());
        _cross();
        int16[] memory scores = lens.scores(vaults[0], 1, 4);
        assertEq(abi.encode(scores[0], scores[1], scores[2], scores[3]), abi.encode(-1, 0, 50, -1));
    }
}
