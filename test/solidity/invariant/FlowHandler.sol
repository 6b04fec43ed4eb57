// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {AsyncVault} from "../../../src/AsyncVault.sol";
import {Batch} from "../../../src/libraries/Requests.sol";
import {AgentHandler} from "./AgentHandler.sol";
import {Promise, Reach} from "./Ghosts.sol";

/// @notice Depositors, in the vaults and the index alike.
abstract contract FlowHandler is AgentHandler {
    address internal flipper = makeAddr("flipper");

    function requestDeposit(bytes32 seed) external seeded(seed) {
        if (!marketHalted) _request(_somePool(), _someDepositor(), DEPOSITS, _someDollars());
    }

    function requestRedeem(bytes32 seed) external seeded(seed) {
        (AsyncVault pool, address account) = (_somePool(), _someDepositor());
        uint256 shares = poolOf[pool].shares[account];
        if (shares != 0) _request(pool, account, REDEMPTIONS, _partOf(shares));
    }

    /// @notice A depositor takes back some of a request. That must work before its boundary and fail from then on.
    function cancelDeposit(bytes32 seed) external seeded(seed) {
        (AsyncVault pool, address account) = (_somePool(), _someDepositor());
        Pool storage ghost = poolOf[pool];
        Ticket[] storage tickets = ghost.tickets[account][DEPOSITS];
        if (tickets.length == 0) return;
        Ticket memory ticket = tickets[tickets.length - 1];
        uint256 assets = _partOf(ticket.amount);
        if (ticket.round <= _round()) {
            bytes memory data = abi.encodeCall(pool.cancelDeposit, (assets, account, account));
            return _refused(Promise.FairFlows, account, address(pool), data, "a deposit cancelled after its boundary");
        }
        vm.prank(account);
        pool.cancelDeposit(assets, account, account);
        _spend(tickets, tickets.length - 1, assets);
        ghost.requested[ticket.round][DEPOSITS] -= assets;
        ghost.owed[DEPOSITS] -= assets;
        walletOf[account] += assets;
        ++reached[Reach.Cancel];
    }

    /// @notice A depositor claims by request id, by what went in or by what comes out.
    function claim(bytes32 seed) external seeded(seed) {
        (AsyncVault pool, address account, uint256 side) = (_somePool(), _someDepositor(), _roll(2));
        Ticket[] storage tickets = poolOf[pool].tickets[account][side];
        if (tickets.length == 0) return;
        if (_chance(60)) return _claimAmount(pool, account, side, _chance(50));
        uint256 place = _roll(tickets.length);
        if (tickets[place].round <= pool.filledThrough()) _claimTicket(pool, account, side, place);
    }

    function transferShares(bytes32 seed) external seeded(seed) {
        (AsyncVault pool, address to, address from) = (_somePool(), _someDepositor(), _someDepositor());
        if (poolOf[pool].shares[from] != 0) _sendShares(pool, from, to, _partOf(poolOf[pool].shares[from]));
    }

    /// @notice Somebody enters at one boundary and leaves at the next, at which no price has moved.
    function roundTrip(bytes32 seed) external seeded(seed) {
        if (marketHalted || resolvedTo[_round()] == 0) return;
        (AsyncVault pool, uint256 assets) = (_somePool(), _someDollars());
        lastAccount = flipper;
        _catchUp();
        _request(pool, flipper, DEPOSITS, assets);
        _nextMark(true);
        _catchUp();
        // Others' rounding falls to whoever holds shares, and the index knows its holdings only to 18 decimals.
        uint256 dust = 2 + pool.convertToAssets(1) + (pool == index ? _indexWorthAt(_round()).dust : 0);
        uint256 walletBefore = walletOf[flipper];
        _leave(pool, flipper);
        _nextMark(false);
        _catchUp();
        _claimAll(pool, flipper, REDEMPTIONS);
        _atMost(Promise.NoFreeRoundTrip, walletOf[flipper] - walletBefore, assets + dust, "taken out");
        ++reached[Reach.RoundTrip];
    }

    /// @dev Everything that is due, done by `lastAccount` alone.
    function _catchUp() internal {
        _skipGaps();
        _settleVaults(vaults, type(uint256).max);
        _settleIndex();
    }

    function _leave(AsyncVault pool, address account) internal {
        _claimAll(pool, account, DEPOSITS);
        uint256 shares = poolOf[pool].shares[account];
        if (shares != 0) _request(pool, account, REDEMPTIONS, shares);
    }

    function _claimAll(AsyncVault pool, address account, uint256 side) internal {
        for (uint256 left = poolOf[pool].tickets[account][side].length; left > 0; --left) {
            _claimTicket(pool, account, side, left - 1);
        }
    }

    function _sendShares(AsyncVault pool, address from, address to, uint256 shares) internal {
        vm.prank(from);
        assertTrue(pool.transfer(to, shares));
        poolOf[pool].shares[from] -= shares;
        poolOf[pool].shares[to] += shares;
    }

    function _request(AsyncVault pool, address account, uint256 side, uint256 amount) private {
        if (pool != index) return _submit(pool, account, side, amount);
        (bool ready, uint32 boundary, Worth memory worth) = _indexDue();
        if (!ready) return;
        if (side == REDEMPTIONS && boundary == 0) return _leaveIndex(account, amount);
        _submit(pool, account, side, amount);
        _auditIndexFill(boundary, worth);
    }

    /// @dev Those who stay must keep as much in the vaults, for each of their shares, as they had.
    function _leaveIndex(address account, uint256 shares) private {
        uint256 staying = index.totalSupply() - poolOf[index].requested[_round() + 1][REDEMPTIONS];
        uint256 before = _indexCommitted();
        _submit(index, account, REDEMPTIONS, shares);
        uint256 expected = before * (staying - shares) / staying;
        _near(Promise.FairFlows, _indexCommitted(), expected, 2 * vaults.length, "left in vaults for those who stay");
        if (before != 0) ++reached[Reach.FundedIndexExit];
    }

    /// @dev Shares and dollars are summed, which is sound here because a leaver takes the same fraction of each.
    function _indexCommitted() private view returns (uint256 total) {
        for (uint256 i; i < vaults.length; ++i) {
            (uint256 shares,, uint256 allocatingUSD) = index.holdingOf(vaults[i]);
            total += shares + allocatingUSD;
        }
    }

    function _submit(AsyncVault pool, address account, uint256 side, uint256 amount) private {
        Pool storage ghost = poolOf[pool];
        if (side == REDEMPTIONS) ghost.shares[account] -= amount;
        else _fund(pool, account, amount);
        vm.prank(account);
        uint256 gasBefore = gasleft();
        uint256 id = (side == DEPOSITS ? pool.requestDeposit : pool.requestRedeem)(amount, account, account);
        _cheap(gasBefore, 220_000 + (pool == index ? 100_000 + vaults.length * 400_000 : 0), "gas to request");

        uint32 round = _round() + 1;
        _same(Promise.FairFlows, id, round, "the boundary that prices a request");
        ghost.requested[round][side] += amount;
        ghost.owed[side] += amount;
        Ticket[] storage tickets = ghost.tickets[account][side];
        if (tickets.length == 0 || tickets[tickets.length - 1].round != round) tickets.push().round = round;
        tickets[tickets.length - 1].amount += SafeCast.toUint224(amount);
    }

    function _fund(AsyncVault pool, address account, uint256 assets) internal {
        if (walletOf[account] < assets) {
            market.faucet(account, 1_000_000e18);
            walletOf[account] += 1_000_000e18;
        }
        walletOf[account] -= assets;
        vm.prank(account);
        usd.approve(address(pool), assets);
    }

    function _claimTicket(AsyncVault pool, address account, uint256 side, uint256 place) private {
        Ticket[] storage tickets = poolOf[pool].tickets[account][side];
        Ticket memory ticket = tickets[place];
        vm.prank(account);
        uint256 gasBefore = gasleft();
        uint256 output = (side == DEPOSITS ? pool.claimDeposit : pool.claimRedeem)(ticket.round, account, account);
        _cheap(gasBefore, 100_000, "gas to claim");
        Batch memory batch = _batch(pool, ticket.round, side);
        _same(Promise.FairFlows, output, ticket.amount * batch.returned / batch.requested, "claimed by id");
        _spend(tickets, place, ticket.amount);
        _receive(pool, account, side, output);
    }

    function _claimAmount(AsyncVault pool, address account, uint256 side, bool byOutput) private {
        uint256 amount = side == DEPOSITS
            ? (byOutput ? pool.maxMint : pool.maxDeposit)(account)
            : (byOutput ? pool.maxWithdraw : pool.maxRedeem)(account);
        if (amount == 0) return;
        amount = _partOf(amount);
        vm.prank(account);
        uint256 other;
        if (side == REDEMPTIONS) other = (byOutput ? pool.withdraw : pool.redeem)(amount, account, account);
        else other = byOutput ? pool.mint(amount, account) : pool.deposit(amount, account);

        (uint256 input, uint256 output) = byOutput ? (other, amount) : (amount, other);
        (uint256 due, uint256 unit) = _spendOldest(pool, poolOf[pool].tickets[account][side], side, input);
        _atMost(Promise.NoFreeRoundTrip, output, due, "claimed in pieces");
        _atMost(Promise.FairFlows, due, output + (byOutput ? unit : 0), "due for a claim");
        _receive(pool, account, side, output);
    }

    /// @return due What `input` is worth, taken from the oldest tickets.
    /// @return unit What one wei of the last of them is worth, rounded up.
    function _spendOldest(AsyncVault pool, Ticket[] storage tickets, uint256 side, uint256 input)
        private
        returns (uint256 due, uint256 unit)
    {
        while (input != 0) {
            Batch memory batch = _batch(pool, tickets[0].round, side);
            uint256 taken = Math.min(input, tickets[0].amount);
            due += taken * batch.returned / batch.requested;
            unit = Math.ceilDiv(batch.returned, batch.requested);
            input -= taken;
            _spend(tickets, 0, taken);
        }
    }

    function _spend(Ticket[] storage tickets, uint256 place, uint256 amount) private {
        tickets[place].amount -= SafeCast.toUint224(amount);
        if (tickets[place].amount != 0) return;
        for (; place + 1 < tickets.length; ++place) {
            tickets[place] = tickets[place + 1];
        }
        tickets.pop();
    }

    function _receive(AsyncVault pool, address account, uint256 side, uint256 output) private {
        Pool storage ghost = poolOf[pool];
        _atMost(Promise.Solvency, output, ghost.owed[1 - side], "claimed beyond what was set aside");
        ghost.owed[1 - side] -= output;
        if (side == DEPOSITS) ghost.shares[account] += output;
        else walletOf[account] += output;
        ++reached[Reach.Claim];
    }

    function _batch(AsyncVault pool, uint32 round, uint256 side) private view returns (Batch memory) {
        (Batch memory deposits, Batch memory redemptions) = pool.batchesOf(round);
        return side == DEPOSITS ? deposits : redemptions;
    }
}
