// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {StrategyVault} from "../../../src/StrategyVault.sol";
import {Audit} from "./Audit.sol";
import {Promise, Reach} from "./Ghosts.sol";

/// @notice The clock, three reporters of whom any two make a mark, and whoever settles, skips and halts.
abstract contract MarketHandler is Audit {
    uint256 internal constant SEAL_LEAD = 1 minutes;
    uint256 private constant MARK_TOLERANCE = 5 minutes;
    uint256 private constant SKIP_DELAY = ROUND;
    uint256 private constant GRACE_PERIOD = 7 days;

    /// @dev In ascending order of address.
    uint256[3] internal reporterKeys = [uint256(2), 3, 1];
    uint32 private _resolvedThrough;

    /// @notice Time passes within the round, often up to the last seconds for sealing or for requests.
    function wait(bytes32 seed) external seeded(seed) {
        uint256 boundaryAt = _timeOf(_round() + 1);
        uint256 edge = boundaryAt - [SEAL_LEAD + 1, SEAL_LEAD, 1][_roll(3)];
        vm.warp(Math.max(block.timestamp, _chance(30) ? edge : block.timestamp + _roll(boundaryAt - block.timestamp)));
    }

    /// @notice Boundaries pass with no mark. Now and then the whole grace period does, and somebody may halt.
    function loseReporters(bytes32 seed) external seeded(seed) {
        vm.warp(_timeOf(_round() + 1) + (_chance(70) ? 0 : _roll(3 * ROUND)));
        if (_chance(97) || marketHalted) return;
        _outwaitGrace();
        if (_chance(60)) _halt();
    }

    /// @notice The oldest gap gets a late mark somewhere in it, or its end is skipped.
    function mendGap(bytes32 seed) external seeded(seed) {
        (uint32 first, uint32 last) = _oldestGap();
        if (first == 0) return;
        uint32 boundary = first + SafeCast.toUint32(_roll(last - first + 1));
        if (_canSkip(last) && (marketHalted || _chance(60))) _skip(boundary, last);
        else if (!marketHalted) _report(boundary, true);
    }

    /// @notice One vault is taken a few steps, whatever the others have done.
    function settleVault(bytes32 seed) external seeded(seed) {
        StrategyVault[] memory list = new StrategyVault[](1);
        list[0] = _someVault();
        _settleVaults(list, 1 + _roll(3));
    }

    function settleIndex(bytes32 seed) external seeded(seed) {
        lastPool = index;
        _settleIndex();
    }

    /// @notice A key tries to write a price too early or twice, to forge one, or to skip or halt out of turn.
    function tamperWithMarket(bytes32 seed) external seeded(seed) {
        (uint32 round, uint256 trick) = (_round(), _roll(7));
        if (trick == 0) {
            _refusedMark(Promise.NoHindsight, round + 1, block.timestamp, reporterKeys[1], "a mark before its boundary");
        } else if (trick == 1) {
            uint256 observedAt = _chance(50) ? _timeOf(round) - 1 : _timeOf(round) + MARK_TOLERANCE + 1;
            _refusedMark(Promise.NoHindsight, round, observedAt, reporterKeys[1], "a mark observed at another time");
        } else if (trick == 2) {
            _refusedMark(Promise.NoHindsight, newestMark, _timeOf(newestMark), reporterKeys[1], "a second mark");
        } else if (trick == 3) {
            uint256 signer = _chance(50) ? reporterKeys[0] : uint256(keccak256("operator"));
            _refusedMark(Promise.NoCustody, round, _timeOf(round), signer, "a mark with one reporter");
        } else if (trick == 4 && block.timestamp < _timeOf(newestMark + 1) + GRACE_PERIOD) {
            _refused(Promise.NoHindsight, _someKey(), address(market), abi.encodeCall(market.halt, ()), "an early halt");
        } else {
            uint32 boundary = round - SafeCast.toUint32(_roll(Math.min(round + 1, 4)));
            if (resolvedTo[boundary] == 0 && _canSkip(boundary)) return;
            bytes memory data = abi.encodeCall(market.skip, (boundary, boundary));
            _refused(Promise.NoHindsight, _someKey(), address(market), data, "a skip out of turn");
        }
    }

    function _report(uint32 boundary, bool pricesMove) internal {
        if (pricesMove) _walkPrices();
        uint256 observedAt = Math.min(_timeOf(boundary) + _roll(MARK_TOLERANCE + 1), block.timestamp);
        uint256 absent = _roll(3);
        bytes memory proof =
            _signedBy(reporterKeys[absent == 0 ? 1 : 0], reporterKeys[absent == 2 ? 1 : 2], boundary, observedAt);
        uint256 gasBefore = gasleft();
        market.mark(boundary, proof);
        _cheap(gasBefore, 130_000, "gas to mark");

        (signedPrices[boundary], resolvedTo[boundary]) = (prices, boundary);
        if (boundary < _round()) ++reached[Reach.LateMark];
        if (boundary > newestMark) newestMark = boundary;
    }

    /// @dev Skips every gap that has a mark after it.
    function _skipGaps() internal {
        for ((uint32 first, uint32 last) = _oldestGap(); first != 0 && _canSkip(last); (first, last) = _oldestGap()) {
            _skip(first, last);
        }
    }

    function _outwaitGrace() internal {
        vm.warp(Math.max(block.timestamp, _timeOf(newestMark + 1) + GRACE_PERIOD));
    }

    function _halt() internal {
        vm.prank(lastAccount);
        (marketHalted,) = address(market).call(abi.encodeCall(market.halt, ()));
        _hold(Promise.ExitNeedsNobody, marketHalted, "no halt after the grace period");
        ++reached[Reach.Halt];
    }

    function _skip(uint32 first, uint32 last) private {
        vm.prank(lastAccount);
        uint256 gasBefore = gasleft();
        market.skip(first, last);
        _cheap(gasBefore, 20_000 + uint256(last - first + 1) * 25_000, "gas to skip");
        for (uint32 boundary = first; boundary <= last; ++boundary) {
            resolvedTo[boundary] = resolvedTo[last + 1];
        }
        ++reached[Reach.Skip];
    }

    /// @dev Prices drift up, so that agents earn the index's money, and now and then crash or pump.
    function _walkPrices() private {
        for (uint256 i; i < ASSETS; ++i) {
            uint256 bps = 9_940 + _roll(300);
            if (_chance(2)) bps = _chance(60) ? 100 + _roll(9_500) : 10_500 + _roll(30_000);
            prices[i] = Math.min(Math.max(prices[i] * bps / 10_000, 1e9), 6e19);
        }
    }

    function _oldestGap() private returns (uint32 first, uint32 last) {
        while (resolvedTo[_resolvedThrough + 1] != 0) ++_resolvedThrough;
        uint32 end = marketHalted ? newestMark : _round();
        if (_resolvedThrough >= end) return (0, 0);
        first = last = _resolvedThrough + 1;
        while (last < end && resolvedTo[last + 1] == 0) ++last;
    }

    function _canSkip(uint32 last) private view returns (bool) {
        return resolvedTo[last + 1] != 0 && block.timestamp >= _timeOf(last) + SKIP_DELAY;
    }

    function _refusedMark(Promise promise_, uint32 boundary, uint256 observedAt, uint256 signer, string memory what)
        private
    {
        bytes memory proof = _signedBy(reporterKeys[0], signer, boundary, observedAt);
        _refused(promise_, _someKey(), address(market), abi.encodeCall(market.mark, (boundary, proof)), what);
    }

    function _signedBy(uint256 first, uint256 second, uint32 boundary, uint256 observedAt)
        private
        view
        returns (bytes memory)
    {
        uint256[] memory list = prices;
        bytes32 digest = stack.reporters.digestOf(address(market), boundary, observedAt, list);
        bytes[] memory signatures = new bytes[](2);
        (signatures[0], signatures[1]) = (_sign(first, digest), _sign(second, digest));
        return abi.encode(observedAt, list, signatures);
    }
}
