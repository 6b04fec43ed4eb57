// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {AIRunner} from "../../../src/AIRunner.sol";
import {AsyncVault} from "../../../src/AsyncVault.sol";
import {Leg} from "../../../src/libraries/Legs.sol";
import {STAKE_USD} from "../../../src/libraries/Types.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {ArenaTest} from "../utils/ArenaTest.sol";

/// @dev Every call from a test is a transaction of its own, so each figure is what a receipt would show.
abstract contract GasTest is ArenaTest {
    function _record(string memory name, uint256 gasUsed) internal returns (uint256) {
        vm.snapshotValue("gas", name, gasUsed);
        return gasUsed;
    }

    function _lastGas() internal view returns (uint256) {
        return vm.lastCallGas().gasTotalUsed;
    }
}

/// forge-config: default.isolate = true
contract LaunchGasTest is GasTest {
    uint256 private constant TARGET = 530_000;

    function test_FirstLaunch() public {
        assertLe(_record("launchAgent: first", _launchNamed("Momentum Alpha")), TARGET);
    }

    function test_LaterLaunch() public {
        _launch();
        assertLe(_record("launchAgent: later", _launchNamed("Momentum Alpha")), TARGET);
    }

    /// @dev Each quote is escaped in the registration file, which makes this the dearest name.
    function test_FirstLaunch_WithTheLongestName() public {
        bytes memory name = new bytes(64);
        for (uint256 i; i < name.length; ++i) {
            name[i] = '"';
        }
        assertLe(_record("launchAgent: first, 64 quotes for a name", _launchNamed(string(name))), TARGET);
    }

    /// @dev The owner keeps some dollars and some allowance, so that no cleared slot earns a refund.
    function _launchNamed(string memory name) private returns (uint256) {
        market.faucet(owner, 2 * STAKE_USD);
        vm.startPrank(owner);
        usd.approve(address(stack.factory), 2 * STAKE_USD);
        stack.factory.launchAgent(name, trader, 10_000, 2_000);
        return _lastGas();
    }
}

/// forge-config: default.isolate = true
/// forge-config: default.gas_limit = 10000000000
contract RoundGasTest is GasTest {
    uint256 private constant TARGET = 1_750_000;

    enum Play {
        Switch,
        Hold,
        Cash
    }

    function setUp() public override {
        super.setUp();
        for (uint256 i; i < 5; ++i) {
            _requestDeposit(_launch(10_000, 2_000), depositor, 10_000e18);
        }
        _requestDeposit(index, depositor, 100_000e18);
        _cross();
        this.play(8);
    }

    function test_Round_CostsTheSameAtRound1000() public {
        uint256 early = _record("round 10: five agents change asset", _round(Play.Switch));
        for (uint256 i; i < 23; ++i) {
            this.play(43);
        }
        uint256 late = _record("round 1000: five agents change asset", _round(Play.Switch));
        assertEq(market.latestMark(), 1_000);
        assertLe(early, TARGET);
        assertLe(late, TARGET);
        assertApproxEqRel(late, early, 0.02e18);
    }

    function test_Round_WithFiveTraderKeys() public {
        uint256 total = 0;
        for (uint8 i; i < 5; ++i) {
            address key = vm.addr(i + 1);
            vm.prank(owner);
            runner.setTrader(vaults[i], key);
            Leg[] memory legs = _decision(Play.Switch, i, 10);
            vm.prank(key);
            runner.runEpochAI(vaults[i], 10, legs, "", keccak256(abi.encode(i)));
            total += _lastGas();
        }
        assertLe(_record("round: five trader keys", total + _markAndSettle()), TARGET);
    }

    function test_Round_Holding() public {
        _round(Play.Hold);
        _record("round: five agents hold", _round(Play.Hold));
    }

    function test_Round_InCash() public {
        _round(Play.Cash);
        _record("round: five agents in cash", _round(Play.Cash));
    }

    function test_Flows_OfAVault() public {
        _flows("vault", vaults[0]);
    }

    function test_Flows_OfTheIndex() public {
        _allocateToAWinner();
        _round(Play.Hold);
        index.settle();
        _flows("index", index);
    }

    function test_IndexMove() public {
        _record("index: allocate to one vault", _allocateToAWinner());
        _round(Play.Hold);
        index.settle();
        _record("index: settle", _lastGas());
        _movePrice(METH, -5_000);
        _round(Play.Hold);
        assertTrue(index.recall());
        _record("index: recall from one vault", _lastGas());
    }

    /// @dev External, so that all its rounds are one transaction, which is far quicker.
    function play(uint256 rounds) external {
        for (uint256 i; i < rounds; ++i) {
            _round(Play.Switch);
        }
    }

    function _allocateToAWinner() private returns (uint256) {
        for (uint256 i; i < 30; ++i) {
            _movePrice(METH, 200);
            _round(Play.Hold);
        }
        StrategyVault[] memory candidates = new StrategyVault[](1);
        candidates[0] = vaults[METH];
        vm.prank(operator);
        assertTrue(index.allocate(candidates));
        return _lastGas();
    }

    function _flows(string memory label, AsyncVault vault) private {
        _requestDeposit(vault, stranger, 1_000e18);
        _record(string.concat(label, ": requestDeposit"), _lastGas());
        _cross();
        vm.prank(stranger);
        uint256 shares = vault.deposit(1_000e18, stranger);
        _record(string.concat(label, ": deposit (claim)"), _lastGas());
        vm.prank(stranger);
        vault.requestRedeem(shares, stranger, stranger);
        _record(string.concat(label, ": requestRedeem"), _lastGas());
        _cross();
        vm.prank(stranger);
        vault.redeem(shares, stranger, stranger);
        _record(string.concat(label, ": redeem (claim)"), _lastGas());
    }

    function _round(Play kind) private returns (uint256) {
        uint32 round = market.currentRound() + 1;
        bytes[] memory calls = new bytes[](5);
        for (uint8 i; i < 5; ++i) {
            bytes32 rationaleHash = keccak256(abi.encode(round, i));
            calls[i] =
                abi.encodeCall(AIRunner.runEpochAI, (vaults[i], round, _decision(kind, i, round), "", rationaleHash));
        }
        vm.prank(trader);
        runner.multicall(calls);
        uint256 sealing = _lastGas();
        return sealing + _markAndSettle();
    }

    /// @dev Prices move a little each round, up and then back, as a slot that keeps its value is cheaper to write.
    function _markAndSettle() private returns (uint256 total) {
        uint32 boundary = _reachBoundary();
        for (uint8 asset; asset < 5; ++asset) {
            _movePrice(asset, boundary % 2 == 0 ? int256(30) : -30);
        }
        _mark(boundary);
        total = _lastGas();
        assertEq(runner.settle(vaults, 8), 5);
        total += _lastGas();
    }

    function _decision(Play kind, uint8 agent, uint32 round) private pure returns (Leg[] memory) {
        if (kind == Play.Cash) return _cash();
        // forge-lint: disable-next-line(unsafe-typecast) under 5
        return _legs(kind == Play.Hold ? agent : uint8((agent + round) % 5), 6_000);
    }
}
