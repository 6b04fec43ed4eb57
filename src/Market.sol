// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {IPriceSource} from "./interfaces/IPriceSource.sol";
import {Legs, LegsLib, Position} from "./libraries/Legs.sol";
import {BPS, Boundary} from "./libraries/Types.sol";
import {TestToken} from "./TestToken.sol";

uint256 constant MAX_ASSETS = 15;

interface IOfficialVaults {
    function isOfficialVault(address vault) external view returns (bool);
}

/// @notice The arena's clock, its prices and its test venue. It has no owner.
/// @dev Round `r` runs from boundary `r` to boundary `r + 1`; the first is round 1. Each boundary is resolved once and
/// for good: marked, skipped or halted. Prices are dollars with 12 decimals; all tokens have 18.
contract Market {
    using SafeCast for uint256;

    struct Mark {
        uint32 pricedBy; // itself when marked, a later boundary when skipped, 0 until then
        uint40 observedAt;
        uint80 firstPrice; // two prices share the header's slot, so five assets take two slots
        uint80 secondPrice;
        uint80[MAX_ASSETS - 2] otherPrices;
    }

    uint256 public constant MAX_FEE_BPS = 100;
    uint256 public constant FAUCET_LIMIT = 1_000_000e18;
    uint256 private constant PRICE_SCALE = 1e12;

    IPriceSource public immutable priceSource;
    IOfficialVaults public immutable factory;
    TestToken public immutable usd;
    uint256 public immutable assetCount;
    uint256 public immutable feeBps;
    uint256 public immutable genesis;
    uint256 public immutable roundLength;
    /// @notice How long before its boundary a round closes to decisions, in case the chain's clock lags.
    uint256 public immutable sealLead;
    /// @notice How long after its boundary a mark may have been observed.
    uint256 public immutable markTolerance;
    /// @notice How long a boundary must stay unpriced before it can be skipped.
    uint256 public immutable skipDelay;
    /// @notice How long the market must go without any new mark before it can be halted.
    uint256 public immutable gracePeriod;

    uint32 public latestMark;
    bool public halted;
    TestToken[MAX_ASSETS] private _tokens;
    mapping(uint32 boundary => Mark) private _marks;

    event Marked(uint32 indexed boundary, uint256 observedAt, uint256[] prices);
    event Skipped(uint32 first, uint32 last, uint32 pricedBy);
    event Halted(uint32 latestMark);
    event Swapped(address indexed vault, uint32 indexed boundary, Legs legs, uint256 feeUSD);

    error RoundTooShort(uint256 roundLength);
    error FeeTooHigh(uint256 feeBps);
    error InvalidAssetCount(uint256 count);
    error MarketHalted();
    error NotNextRound(uint32 round, uint32 next);
    error SealingClosed(uint32 round, uint256 closedAt);
    error BoundaryNotReached(uint32 boundary);
    error AlreadyResolved(uint32 boundary);
    error ObservedOutOfWindow(uint256 observedAt, uint256 earliest, uint256 latest);
    error WrongPriceCount(uint256 count, uint256 expected);
    error InvalidPrice(uint256 asset, uint256 price);
    error InvalidRange(uint32 first, uint32 last);
    error NoLaterMark(uint32 boundary);
    error TooEarly(uint256 allowedAt);
    error NotPriced(uint32 boundary);
    error NotOfficialVault(address caller);
    error OverFaucetLimit(uint256 amount);

    /// @param factory_ Where the VaultFactory will be deployed, which needs this contract's address in turn.
    constructor(
        IPriceSource priceSource_,
        IOfficialVaults factory_,
        string[] memory symbols,
        uint256 genesis_,
        uint256 roundLength_,
        uint256 feeBps_
    ) {
        if (roundLength_ < 1 minutes) revert RoundTooShort(roundLength_);
        if (feeBps_ > MAX_FEE_BPS) revert FeeTooHigh(feeBps_);
        if (symbols.length == 0 || symbols.length > MAX_ASSETS) revert InvalidAssetCount(symbols.length);
        priceSource = priceSource_;
        factory = factory_;
        assetCount = symbols.length;
        feeBps = feeBps_;
        genesis = genesis_;
        roundLength = roundLength_;
        sealLead = Math.min(roundLength_ / 12, 1 minutes);
        markTolerance = Math.min(roundLength_ / 4, 5 minutes);
        skipDelay = Math.min(Math.max(roundLength_, 10 minutes), 1 days);
        gracePeriod = Math.max(7 days, 3 * roundLength_);

        usd = new TestToken("USD");
        for (uint256 i; i < symbols.length; ++i) {
            _tokens[i] = new TestToken(symbols[i]);
        }
    }

    /// @notice Gives anyone test dollars.
    function faucet(address to, uint256 amount) external {
        if (amount > FAUCET_LIMIT) revert OverFaucetLimit(amount);
        usd.exchange(to, 0, amount);
    }

    /// @notice Writes a boundary's prices, once. Anyone may bring the proof, however late.
    function mark(uint32 boundary, bytes calldata proof) external {
        if (halted) revert MarketHalted();
        if (boundary == 0 || boundary > currentRound()) revert BoundaryNotReached(boundary);
        Mark storage stored = _marks[boundary];
        if (stored.pricedBy != 0) revert AlreadyResolved(boundary);

        (uint256 observedAt, uint256[] memory prices) = priceSource.verify(boundary, proof);
        uint256 earliest = timeOf(boundary);
        uint256 latest = Math.min(earliest + markTolerance, block.timestamp);
        if (observedAt < earliest || observedAt > latest) revert ObservedOutOfWindow(observedAt, earliest, latest);
        if (prices.length != assetCount) revert WrongPriceCount(prices.length, assetCount);

        for (uint256 i; i < prices.length; ++i) {
            uint256 price = prices[i];
            if (price == 0 || price > type(uint80).max) revert InvalidPrice(i, price);
            _setPrice(stored, i, price.toUint80());
        }
        (stored.pricedBy, stored.observedAt) = (boundary, observedAt.toUint40());
        if (boundary > latestMark) latestMark = boundary;
        emit Marked(boundary, observedAt, prices);
    }

    /// @notice Gives up on unpriced boundaries, for every vault at once. Anyone may, after the delay.
    /// @dev The boundary after `last` must be marked or skipped, so each knows the real mark that it carries to. A long
    /// gap is skipped in pieces, from its end.
    function skip(uint32 first, uint32 last) external {
        if (first == 0 || first > last) revert InvalidRange(first, last);
        uint32 pricedBy = _marks[last + 1].pricedBy;
        if (pricedBy == 0) revert NoLaterMark(last);
        _requireTime(timeOf(last) + skipDelay);
        for (uint32 boundary = first; boundary <= last; ++boundary) {
            if (_marks[boundary].pricedBy != 0) revert AlreadyResolved(boundary);
            _marks[boundary].pricedBy = pricedBy;
        }
        emit Skipped(first, last, pricedBy);
    }

    /// @notice Ends the market for good, so that everyone can leave at the last price. Anyone may, after the grace period.
    function halt() external {
        if (halted) revert MarketHalted();
        _requireTime(timeOf(latestMark + 1) + gracePeriod);
        halted = true;
        emit Halted(latestMark);
    }

    /// @notice Sells the calling vault's position and spends its book on `wanted`, both at a boundary's prices.
    /// @dev Only net amounts move. The fee falls on the change of weights alone, rounded up, and only at a real mark.
    /// @param bookUSD The vault's whole worth, `held` included.
    /// @return bought The new position.
    /// @return cashUSD What is left of the book.
    function swap(uint32 boundary, Position calldata held, Legs wanted, uint256 bookUSD)
        external
        returns (Position memory bought, uint256 cashUSD)
    {
        if (!factory.isOfficialVault(msg.sender)) revert NotOfficialVault(msg.sender);
        Mark storage prices = _pricesFor(boundary);
        uint256 feeUSD =
            prices.pricedBy == boundary ? Math.ceilDiv(bookUSD * held.legs.turnoverBps(wanted) * feeBps, BPS * BPS) : 0;
        (bought, cashUSD) = _buy(prices, wanted, bookUSD - feeUSD);
        emit Swapped(msg.sender, boundary, wanted, feeUSD);

        usd.exchange(msg.sender, bookUSD - cashUSD, _value(prices, held));
        _exchangeTokens(held, bought);
    }

    /// @notice What a position fetches at a resolved boundary, rounded down.
    function valueOf(uint32 boundary, Position calldata position) external view returns (uint256) {
        return _value(_pricesFor(boundary), position);
    }

    /// @notice Reverts unless a decision for `round` may be sealed now.
    /// @dev The no-hindsight promise rests on this: a round's prices exist only from its boundary on.
    function requireSealable(uint32 round) external view {
        if (halted) revert MarketHalted();
        uint32 next = currentRound() + 1;
        if (round != next) revert NotNextRound(round, next);
        uint256 closesAt = timeOf(round) - sealLead;
        if (block.timestamp >= closesAt) revert SealingClosed(round, closesAt);
    }

    /// @notice The prices that a boundary is settled at; none while it is pending.
    function markOf(uint32 boundary)
        external
        view
        returns (Boundary state, uint32 pricedBy, uint256 observedAt, uint256[] memory prices)
    {
        (state, pricedBy) = resolve(boundary);
        observedAt = _marks[pricedBy].observedAt;
        prices = new uint256[](pricedBy == 0 ? 0 : assetCount);
        for (uint256 i; i < prices.length; ++i) {
            prices[i] = _price(_marks[pricedBy], i);
        }
    }

    function tokens() external view returns (TestToken[] memory list) {
        list = new TestToken[](assetCount);
        for (uint256 i; i < list.length; ++i) {
            list[i] = _tokens[i];
        }
    }

    /// @return state What became of `boundary`.
    /// @return pricedBy The real mark that prices it; 0 when there is none.
    function resolve(uint32 boundary) public view returns (Boundary state, uint32 pricedBy) {
        pricedBy = _marks[boundary].pricedBy;
        if (pricedBy != 0) return (pricedBy == boundary ? Boundary.Marked : Boundary.Skipped, pricedBy);
        if (halted && boundary > latestMark && boundary <= currentRound()) return (Boundary.Halted, latestMark);
        return (Boundary.Pending, 0);
    }

    /// @notice The round in progress, which is also the newest boundary reached; 0 until round 1 starts.
    function currentRound() public view returns (uint32) {
        return (Math.saturatingSub(block.timestamp, genesis) / roundLength).toUint32();
    }

    function timeOf(uint32 boundary) public view returns (uint256) {
        return genesis + boundary * roundLength;
    }

    function _setPrice(Mark storage at, uint256 asset, uint80 price) private {
        if (asset == 0) at.firstPrice = price;
        else if (asset == 1) at.secondPrice = price;
        else at.otherPrices[asset - 2] = price;
    }

    function _exchangeTokens(Position calldata held, Position memory bought) private {
        (Legs before, Legs next) = (held.legs, bought.legs);
        for (uint256 i; before.has(i); ++i) {
            uint8 asset = before.assetAt(i);
            uint256 place = next.find(asset);
            _tokens[asset].exchange(msg.sender, held.units[i], place == LegsLib.MAX_LEGS ? 0 : bought.units[place]);
        }
        for (uint256 i; next.has(i); ++i) {
            uint8 asset = next.assetAt(i);
            if (before.find(asset) == LegsLib.MAX_LEGS) _tokens[asset].exchange(msg.sender, 0, bought.units[i]);
        }
    }

    function _buy(Mark storage at, Legs legs, uint256 investableUSD)
        private
        view
        returns (Position memory bought, uint256 cashUSD)
    {
        (bought.legs, cashUSD) = (legs, investableUSD);
        for (uint256 i; legs.has(i); ++i) {
            uint256 spendUSD = investableUSD * legs.sizeAt(i) / BPS;
            // slither-disable-next-line divide-before-multiply units follow from the dollars really spent
            bought.units[i] = (spendUSD * PRICE_SCALE / _price(at, legs.assetAt(i))).toUint128();
            cashUSD -= spendUSD;
        }
    }

    function _value(Mark storage at, Position calldata position) private view returns (uint256 valueUSD) {
        Legs legs = position.legs;
        for (uint256 i; legs.has(i); ++i) {
            valueUSD += position.units[i] * _price(at, legs.assetAt(i)) / PRICE_SCALE;
        }
    }

    function _price(Mark storage at, uint256 asset) private view returns (uint256) {
        return asset == 0 ? at.firstPrice : asset == 1 ? at.secondPrice : at.otherPrices[asset - 2];
    }

    function _pricesFor(uint32 boundary) private view returns (Mark storage) {
        (, uint32 pricedBy) = resolve(boundary);
        if (pricedBy == 0) revert NotPriced(boundary);
        return _marks[pricedBy];
    }

    function _requireTime(uint256 allowedAt) private view {
        if (block.timestamp < allowedAt) revert TooEarly(allowedAt);
    }
}
