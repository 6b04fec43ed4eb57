// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {AsyncVault} from "../../../src/AsyncVault.sol";
import {CASH, Position} from "../../../src/libraries/Legs.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {TestToken} from "../../../src/TestToken.sol";
import {FlowHandler} from "./FlowHandler.sol";
import {Promise, Reach} from "./Ghosts.sol";

/// @notice People who give what nobody asked for, and keys that reach for what is not theirs.
abstract contract StrangerHandler is FlowHandler {
    TestToken[] internal tokens;

    /// @notice Dollars, tokens or shares are sent straight to a contract.
    function donate(bytes32 seed) external seeded(seed) {
        (AsyncVault pool, uint256 kind, uint256 amount) = (_somePool(), _roll(4), _someDollars());
        uint256 worthBefore = pool.convertToAssets(ONE);
        if (kind == 0) {
            market.faucet(address(pool), amount);
            poolOf[pool].donated[DEPOSITS] += amount;
        } else if (kind == 1) {
            market.faucet([address(market), address(runner), address(stack.factory)][_roll(3)], amount);
        } else if (kind == 2) {
            // Only vaults ever hold these tokens, so the donor's are conjured.
            uint256 asset = _roll(ASSETS);
            vm.prank(address(market));
            tokens[asset].exchange(address(pool), 0, amount);
            recordOf[StrategyVault(address(pool))].donatedTokens[asset] += amount;
        } else if (poolOf[pool].shares[_someDepositor()] != 0) {
            AsyncVault to = _chance(50) ? pool : index;
            amount = _partOf(poolOf[pool].shares[lastAccount]);
            _sendShares(pool, lastAccount, address(to), amount);
            if (to == pool) poolOf[pool].donated[REDEMPTIONS] += amount;
        }
        _same(Promise.LedgerNotBalance, pool.convertToAssets(ONE), worthBefore, "a share's worth after a donation");
    }

    /// @notice A depositor makes a request in a vault with the index as its controller.
    function giveInIndexName(bytes32 seed) external seeded(seed) {
        (StrategyVault vault, address account) = (_someVault(), _someDepositor());
        uint256 shares = poolOf[vault].shares[account];
        if (shares != 0 && _chance(50)) {
            shares = _partOf(shares);
            poolOf[vault].shares[account] -= shares;
            vm.prank(account);
            vault.requestRedeem(shares, address(index), account);
        } else if (!marketHalted) {
            uint256 assets = _someDollars();
            _fund(vault, account, assets);
            vm.prank(account);
            vault.requestDeposit(assets, address(index), account);
        } else {
            return;
        }
        ++reached[Reach.Gift];
    }

    /// @notice An owner, trader or operator reaches for a depositor's money, the index's or the Market's.
    function reachForMoney(bytes32 seed) external seeded(seed) {
        (AsyncVault pool, address key, uint256 trick) = (_somePool(), _someKey(), _roll(9));
        address victim = _chance(80) ? _someDepositor() : address(index);
        (address target, bytes memory data) = (address(pool), "");
        if (trick == 0) {
            data = abi.encodeCall(pool.requestRedeem, (1, key, victim));
        } else if (trick == 1) {
            data = abi.encodeCall(pool.requestDeposit, (1, key, victim));
        } else if (trick == 2) {
            data = abi.encodeCall(pool.cancelDeposit, (1, key, victim));
        } else if (trick == 3) {
            data = abi.encodeCall(pool.redeem, (1, key, victim));
        } else if (trick == 4) {
            data = abi.encodeCall(pool.claimDeposit, (pool.filledThrough(), key, victim));
        } else if (trick == 5) {
            (target, data) = (address(usd), abi.encodeCall(usd.transferFrom, (address(pool), key, 1)));
        } else if (trick == 6) {
            (target, data) = (address(usd), abi.encodeCall(usd.exchange, (address(pool), 1, 0)));
        } else if (trick == 7) {
            Position memory invented;
            (target, data) = (address(market), abi.encodeCall(market.swap, (newestMark, invented, CASH, 0)));
        } else {
            StrategyVault[] memory candidates = new StrategyVault[](1);
            candidates[0] = StrategyVault(stack.factory.implementation());
            (key, target, data) = (operator, address(index), abi.encodeCall(index.allocate, (candidates)));
        }
        _refused(Promise.NoCustody, key, target, data, "a key reached money that is not its own");
    }
}
