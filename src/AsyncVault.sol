// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {ERC165} from "@openzeppelin/contracts/utils/introspection/ERC165.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {Batch, Requests} from "./libraries/Requests.sol";
import {Market} from "./Market.sol";

/// @notice ERC-7540 deposits and redemptions, shared by the strategy vaults and the index.
/// @dev A request's id is the next boundary, which is where it is priced. What waits for a fill or a claim sits in this
/// contract, outside the ledger, and no code reads a balance: tokens sent here change nothing.
/// The asset is the Market's test dollar, which has no fees and calls nobody back.
abstract contract AsyncVault is ERC20, ERC165 {
    using SafeERC20 for IERC20;

    Market public immutable market;
    IERC20 public immutable asset;

    mapping(address controller => mapping(address operator => bool)) public isOperator;
    Requests internal _deposits;
    Requests internal _redemptions;

    event DepositRequest(
        address indexed controller, address indexed owner, uint256 indexed requestId, address sender, uint256 assets
    );
    event RedeemRequest(
        address indexed controller, address indexed owner, uint256 indexed requestId, address sender, uint256 shares
    );
    event DepositCancelled(address indexed controller, uint256 indexed requestId, uint256 assets);
    event RequestsFilled(uint256 indexed requestId, uint256 mintedShares, uint256 paidAssets);
    event OperatorSet(address indexed controller, address indexed operator, bool approved);
    event Deposit(address indexed sender, address indexed owner, uint256 assets, uint256 shares);
    event Withdraw(
        address indexed sender, address indexed receiver, address indexed owner, uint256 assets, uint256 shares
    );

    error NotOperator(address account, address caller);
    error EmptyRequest();
    error ZeroController();
    error DepositsClosed();
    error NotFilled(uint32 requestId);
    error NoPreview();

    constructor(Market market_) {
        market = market_;
        asset = market_.usd();
    }

    function setOperator(address operator, bool approved) external returns (bool) {
        isOperator[msg.sender][operator] = approved;
        emit OperatorSet(msg.sender, operator, approved);
        return true;
    }

    /// @notice Takes `assets` from `owner`, to become shares at the next boundary. For the owner or its operator.
    function requestDeposit(uint256 assets, address controller, address owner) external returns (uint256) {
        _requireOperator(owner);
        if (market.halted() || _isRuined()) revert DepositsClosed();
        uint32 round = _request(_deposits, assets, controller);
        emit DepositRequest(controller, owner, round, msg.sender, assets);
        // slither-disable-next-line arbitrary-send-erc20 `_requireOperator` has checked that the owner allows it
        asset.safeTransferFrom(owner, address(this), assets);
        return round;
    }

    /// @notice Takes `shares` from `owner`, to be paid at the next boundary. An ERC-20 allowance serves too.
    function requestRedeem(uint256 shares, address controller, address owner) external returns (uint256) {
        if (msg.sender != owner && !isOperator[owner][msg.sender]) _spendAllowance(owner, msg.sender, shares);
        uint32 round = _request(_redemptions, shares, controller);
        emit RedeemRequest(controller, owner, round, msg.sender, shares);
        _transfer(owner, address(this), shares);
        _afterRedeemRequest(round, shares);
        return round;
    }

    /// @notice Takes back some of a deposit request whose boundary is still to come, so nothing is known of its price.
    function cancelDeposit(uint256 assets, address receiver, address controller) external {
        _requireOperator(controller);
        if (assets == 0) revert EmptyRequest();
        uint32 round = _bookNextBoundary();
        _deposits.cancel(round, controller, assets);
        emit DepositCancelled(controller, round, assets);
        asset.safeTransfer(receiver, assets);
    }

    function deposit(uint256 assets, address receiver) external returns (uint256 shares) {
        return deposit(assets, receiver, msg.sender);
    }

    function mint(uint256 shares, address receiver) external returns (uint256 assets) {
        return mint(shares, receiver, msg.sender);
    }

    /// @notice Claims filled deposits, oldest first. For the controller or its operator, as all claims are.
    function deposit(uint256 assets, address receiver, address controller) public returns (uint256 shares) {
        (, shares) = _deposits.claim(controller, filledThrough(), assets, false);
        _deliverShares(assets, shares, receiver, controller);
    }

    function mint(uint256 shares, address receiver, address controller) public returns (uint256 assets) {
        (assets,) = _deposits.claim(controller, filledThrough(), shares, true);
        _deliverShares(assets, shares, receiver, controller);
    }

    /// @notice Claims filled redemptions, oldest first.
    function redeem(uint256 shares, address receiver, address controller) external returns (uint256 assets) {
        (, assets) = _redemptions.claim(controller, filledThrough(), shares, false);
        _deliverAssets(assets, shares, receiver, controller);
    }

    function withdraw(uint256 assets, address receiver, address controller) external returns (uint256 shares) {
        (shares,) = _redemptions.claim(controller, filledThrough(), assets, true);
        _deliverAssets(assets, shares, receiver, controller);
    }

    /// @notice Claims one whole deposit by its id, whatever else strangers have queued for the controller.
    function claimDeposit(uint32 requestId, address receiver, address controller) external returns (uint256) {
        (uint256 assets, uint256 shares) = _claimRound(_deposits, requestId, controller);
        _deliverShares(assets, shares, receiver, controller);
        return shares;
    }

    /// @notice Claims one whole redemption by its id.
    function claimRedeem(uint32 requestId, address receiver, address controller) external returns (uint256) {
        (uint256 shares, uint256 assets) = _claimRound(_redemptions, requestId, controller);
        _deliverAssets(assets, shares, receiver, controller);
        return assets;
    }

    function pendingDepositRequest(uint256 requestId, address controller) external view returns (uint256) {
        return _requested(_deposits, requestId, controller, false);
    }

    function claimableDepositRequest(uint256 requestId, address controller) external view returns (uint256) {
        return _requested(_deposits, requestId, controller, true);
    }

    function pendingRedeemRequest(uint256 requestId, address controller) external view returns (uint256) {
        return _requested(_redemptions, requestId, controller, false);
    }

    function claimableRedeemRequest(uint256 requestId, address controller) external view returns (uint256) {
        return _requested(_redemptions, requestId, controller, true);
    }

    /// @notice What one claim can reach: the controller's oldest 32 filled requests. The other `max` views count alike.
    function maxDeposit(address controller) external view returns (uint256 assets) {
        (assets,) = _deposits.claimable(controller, filledThrough());
    }

    function maxMint(address controller) external view returns (uint256 shares) {
        (, shares) = _deposits.claimable(controller, filledThrough());
    }

    function maxRedeem(address controller) external view returns (uint256 shares) {
        (shares,) = _redemptions.claimable(controller, filledThrough());
    }

    function maxWithdraw(address controller) external view returns (uint256 assets) {
        (, assets) = _redemptions.claimable(controller, filledThrough());
    }

    /// @notice All requests for one boundary, and what they were given there.
    function batchesOf(uint32 requestId) external view returns (Batch memory deposits, Batch memory redemptions) {
        return (_deposits.batches[requestId], _redemptions.batches[requestId]);
    }

    function convertToShares(uint256 assets) external view returns (uint256) {
        return _toSharesDown(assets, totalAssets(), totalSupply());
    }

    function convertToAssets(uint256 shares) external view returns (uint256) {
        return Math.mulDiv(shares, totalAssets(), totalSupply());
    }

    function share() external view returns (address) {
        return address(this);
    }

    function previewDeposit(uint256) external pure returns (uint256) {
        revert NoPreview();
    }

    function previewMint(uint256) external pure returns (uint256) {
        revert NoPreview();
    }

    function previewRedeem(uint256) external pure returns (uint256) {
        revert NoPreview();
    }

    function previewWithdraw(uint256) external pure returns (uint256) {
        revert NoPreview();
    }

    function supportsInterface(bytes4 id) public view override returns (bool) {
        return id == 0xe3bc4e65 // operators
            || id == 0x2f0a18c5 // ERC-7575
            || id == 0xce3bbe50 // asynchronous deposit
            || id == 0x620ee8e4 // asynchronous redemption
            || super.supportsInterface(id);
    }

    /// @notice The holders' worth on the ledger, as of the last settlement.
    function totalAssets() public view virtual returns (uint256);

    /// @notice Every request with this id or a lower one is filled.
    function filledThrough() public view virtual returns (uint32);

    /// @dev Makes sure that the next boundary will be settled, and returns it.
    function _bookNextBoundary() internal virtual returns (uint32);

    function _afterRedeemRequest(uint32 round, uint256 shares) internal virtual {}

    function _isRuined() internal view virtual returns (bool) {
        return false;
    }

    /// @dev Fills both of a boundary's batches at one price, rounding for the holders who stay.
    /// @param bookUSD The holders' worth at that boundary.
    /// @param liquidUSD How much of it can be paid out.
    function _fill(uint32 round, uint256 bookUSD, uint256 liquidUSD)
        internal
        returns (uint256 depositedUSD, uint256 paidUSD)
    {
        depositedUSD = _deposits.batches[round].requested;
        uint256 redeemedShares = _redemptions.batches[round].requested;
        if (depositedUSD == 0 && redeemedShares == 0) return (0, 0);

        uint256 supply = totalSupply();
        uint256 mintedShares = _toSharesDown(depositedUSD, bookUSD, supply);
        paidUSD = Math.min(Math.mulDiv(redeemedShares, bookUSD, supply), liquidUSD);
        if (depositedUSD != 0) {
            _deposits.batches[round].returned = mintedShares;
            _mint(address(this), mintedShares);
        }
        if (redeemedShares != 0) {
            _redemptions.batches[round].returned = paidUSD;
            _burn(address(this), redeemedShares);
        }
        emit RequestsFilled(round, mintedShares, paidUSD);
    }

    function _request(Requests storage requests, uint256 amount, address controller) private returns (uint32 round) {
        if (amount == 0) revert EmptyRequest();
        if (controller == address(0)) revert ZeroController();
        round = _bookNextBoundary();
        requests.add(round, controller, amount);
    }

    function _claimRound(Requests storage requests, uint32 round, address controller)
        private
        returns (uint256 input, uint256 output)
    {
        if (round > filledThrough()) revert NotFilled(round);
        return requests.claimRound(round, controller);
    }

    /// @dev Every claim of shares ends here, so this is where the caller is checked.
    function _deliverShares(uint256 assets, uint256 shares, address receiver, address controller) private {
        _requireOperator(controller);
        emit Deposit(controller, receiver, assets, shares);
        _transfer(address(this), receiver, shares);
    }

    /// @dev Every claim of assets ends here, so this is where the caller is checked.
    function _deliverAssets(uint256 assets, uint256 shares, address receiver, address controller) private {
        _requireOperator(controller);
        emit Withdraw(msg.sender, receiver, controller, assets, shares);
        asset.safeTransfer(receiver, assets);
    }

    function _requested(Requests storage requests, uint256 requestId, address controller, bool filled)
        private
        view
        returns (uint256)
    {
        if (requestId > type(uint32).max || (requestId <= filledThrough()) != filled) return 0;
        // forge-lint: disable-next-line(unsafe-typecast) checked on the line above
        return requests.rings[controller][uint32(requestId)].amount;
    }

    function _requireOperator(address account) private view {
        if (msg.sender != account && !isOperator[account][msg.sender]) revert NotOperator(account, msg.sender);
    }

    /// @dev A book worth nothing counts as one unit, so that even a ruined vault can settle.
    function _toSharesDown(uint256 assets, uint256 bookUSD, uint256 supply) private pure returns (uint256) {
        return Math.mulDiv(assets, supply, Math.max(bookUSD, 1));
    }
}
