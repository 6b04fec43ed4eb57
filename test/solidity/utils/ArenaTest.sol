// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Test} from "forge-std/Test.sol";
import {Stack, StackConfig, deployStack} from "../../../script/Stack.sol";
import {AIRunner} from "../../../src/AIRunner.sol";
import {AllocationController} from "../../../src/AllocationController.sol";
import {AsyncVault} from "../../../src/AsyncVault.sol";
import {Leg} from "../../../src/libraries/Legs.sol";
import {STAKE_USD} from "../../../src/libraries/Types.sol";
import {Market} from "../../../src/Market.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {TestToken} from "../../../src/TestToken.sol";

/// @notice A deployed arena in round 0, and the verbs that tests are written in.
abstract contract ArenaTest is Test {
    uint256 internal constant GENESIS = 20_000 days;
    uint256 internal constant ROUND = 4 hours;
    uint256 internal constant REPORTER_KEY = 0xA11CE;
    uint8 internal constant METH = 0;
    uint8 internal constant FBTC = 1;
    uint8 internal constant MNT = 2;
    uint8 internal constant MI4 = 3;
    uint8 internal constant USDY = 4;

    address internal operator = makeAddr("operator");
    address internal owner = makeAddr("owner");
    address internal trader = makeAddr("trader");
    address internal depositor = makeAddr("depositor");
    address internal stranger = makeAddr("stranger");

    Stack internal stack;
    Market internal market;
    AIRunner internal runner;
    AllocationController internal index;
    TestToken internal usd;
    /// @dev Every vault launched through `_launch`.
    StrategyVault[] internal vaults;
    /// @dev What the next mark will say.
    uint256[] internal prices = [3_000e12, 60_000e12, 1e12, 100e12, 1e12];

    function setUp() public virtual {
        vm.warp(GENESIS);
        stack = deployStack(vm, address(this), _config());
        (market, runner, index, usd) = (stack.market, stack.runner, stack.index, stack.market.usd());
    }

    function _config() internal view virtual returns (StackConfig memory config) {
        config.operator = operator;
        config.reporters = new address[](1);
        config.reporters[0] = vm.addr(REPORTER_KEY);
        config.quorum = 1;
        config.symbols = vm.split("mETH,fBTC,MNT,MI4,USDY", ",");
        (config.genesis, config.roundLength, config.feeBps) = (GENESIS, ROUND, 10);
        (config.minEpochs, config.minScore) = (30, 49);
    }

    function _launch() internal returns (StrategyVault) {
        return _launch(10_000, 10_000);
    }

    function _launch(uint16 maxLegBps, uint16 maxDailyLossBps) internal returns (StrategyVault vault) {
        market.faucet(owner, STAKE_USD);
        vm.startPrank(owner);
        usd.approve(address(stack.factory), STAKE_USD);
        (, vault) = stack.factory.launchAgent("Momentum Alpha", trader, maxLegBps, maxDailyLossBps);
        vm.stopPrank();
        vaults.push(vault);
    }

    function _requestDeposit(AsyncVault vault, address account, uint256 assets) internal returns (uint256 requestId) {
        market.faucet(account, assets);
        vm.startPrank(account);
        usd.approve(address(vault), assets);
        requestId = vault.requestDeposit(assets, account, account);
        vm.stopPrank();
    }

    /// @dev Seals for the next round.
    function _seal(StrategyVault vault, Leg[] memory legs) internal {
        uint32 round = market.currentRound() + 1;
        vm.prank(trader);
        runner.runEpochAI(vault, round, legs, "", keccak256(abi.encode(round)));
    }

    /// @dev Moves the clock to the next boundary and returns it.
    function _reachBoundary() internal returns (uint32 boundary) {
        boundary = market.currentRound() + 1;
        vm.warp(market.timeOf(boundary));
    }

    function _mark(uint32 boundary) internal {
        market.mark(boundary, _proof(boundary, market.timeOf(boundary), prices));
    }

    function _settle() internal {
        runner.settle(vaults, type(uint256).max);
        index.settle();
    }

    /// @dev Reaches the next boundary, marks it at `prices` and settles everything.
    function _cross() internal {
        _mark(_reachBoundary());
        _settle();
    }

    function _movePrice(uint8 asset, int256 bps) internal {
        // forge-lint: disable-next-line(unsafe-typecast) a fall is at most 100%
        prices[asset] = prices[asset] * uint256(10_000 + bps) / 10_000;
    }

    function _proof(uint32 boundary, uint256 observedAt, uint256[] memory list) internal view returns (bytes memory) {
        bytes[] memory signatures = new bytes[](1);
        signatures[0] = _sign(REPORTER_KEY, stack.reporters.digestOf(address(market), boundary, observedAt, list));
        return abi.encode(observedAt, list, signatures);
    }

    function _sign(uint256 key, bytes32 digest) internal pure returns (bytes memory) {
        (uint8 v, bytes32 r, bytes32 s) = vm.sign(key, digest);
        return abi.encodePacked(r, s, v);
    }

    function _cash() internal pure returns (Leg[] memory) {
        return new Leg[](0);
    }

    function _legs(uint8 asset, uint16 sizeBps) internal pure returns (Leg[] memory legs) {
        legs = new Leg[](1);
        legs[0] = Leg({asset: asset, sizeBps: sizeBps});
    }
}
