// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {ERC721} from "@openzeppelin/contracts/token/ERC721/ERC721.sol";
import {ERC721URIStorage} from "@openzeppelin/contracts/token/ERC721/extensions/ERC721URIStorage.sol";
import {IERC721} from "@openzeppelin/contracts/token/ERC721/IERC721.sol";
import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";
import {SignatureChecker} from "@openzeppelin/contracts/utils/cryptography/SignatureChecker.sol";
import {IAgentCard} from "./interfaces/IAgentCard.sol";

/// @notice The ERC-8004 Identity Registry. Ids start at 0. It has no owner and cannot be upgraded.
/// @dev Two functions go beyond the standard: `registerFor` and `declareIndependent`.
contract IdentityRegistry is ERC721URIStorage, EIP712 {
    struct MetadataEntry {
        string metadataKey;
        bytes metadataValue;
    }

    struct Card {
        IAgentCard writer;
        uint96 id;
    }

    string private constant WALLET_KEY = "agentWallet";
    bytes32 private constant WALLET_TYPEHASH =
        keccak256("AgentWalletSet(uint256 agentId,address newWallet,address owner,uint256 deadline)");
    /// @dev A wallet's signature has no nonce, so it must be short-lived.
    uint256 private constant MAX_DEADLINE_DELAY = 5 minutes;

    uint256 public agentCount;
    mapping(uint256 agentId => address) public getAgentWallet;
    mapping(address account => bool) public isIndependent;
    mapping(uint256 agentId => mapping(string key => bytes)) private _metadata;
    mapping(uint256 agentId => Card) private _cards;

    event Registered(uint256 indexed agentId, string agentURI, address indexed owner);
    event URIUpdated(uint256 indexed agentId, string newURI, address indexed updatedBy);
    event MetadataSet(
        uint256 indexed agentId, string indexed indexedMetadataKey, string metadataKey, bytes metadataValue
    );
    event IndependenceDeclared(address indexed account);

    error NotAuthorized(uint256 agentId, address caller);
    error ReservedKey();
    error ZeroWallet();
    error InvalidDeadline(uint256 deadline);
    error InvalidWalletSignature(address wallet);
    error IndependentAccount(address account);

    constructor() ERC721("Mettle agent", "AGENT") EIP712("ERC8004IdentityRegistry", "1") {}

    function register() external returns (uint256 agentId) {
        return register("", new MetadataEntry[](0));
    }

    function register(string memory agentURI) external returns (uint256 agentId) {
        return register(agentURI, new MetadataEntry[](0));
    }

    function register(string memory agentURI, MetadataEntry[] memory metadata) public returns (uint256 agentId) {
        agentId = agentCount++;
        if (bytes(agentURI).length != 0) _setTokenURI(agentId, agentURI);
        emit Registered(agentId, agentURI, msg.sender);
        _setWallet(agentId, msg.sender);
        for (uint256 i; i < metadata.length; ++i) {
            _setMetadata(agentId, metadata[i].metadataKey, metadata[i].metadataValue);
        }
        // Last, because it calls the receiver, which may pass the identity on.
        _safeMint(msg.sender, agentId);
    }

    /// @notice Registers an agent for `owner` with `operator` approved, as a launch needs in one transaction.
    /// @dev The caller is an `IAgentCard`, and writes the registration file until the owner sets a URI. The agent's
    /// wallet starts unset, as after a transfer, because `owner` has signed nothing.
    function registerFor(address owner, address operator, uint96 cardId) external returns (uint256 agentId) {
        agentId = agentCount++;
        _cards[agentId] = Card({writer: IAgentCard(msg.sender), id: cardId});
        _mint(owner, agentId);
        _approve(operator, agentId, address(0));
        emit Registered(agentId, tokenURI(agentId), owner);
        emit MetadataSet(agentId, WALLET_KEY, WALLET_KEY, "");
    }

    /// @notice Bars the caller, for good, from being given an agent or made an operator of one.
    /// @dev Owners and operators may not give feedback, so this is how a client makes sure that it cannot be silenced.
    function declareIndependent() external {
        isIndependent[msg.sender] = true;
        emit IndependenceDeclared(msg.sender);
    }

    function setAgentURI(uint256 agentId, string calldata newURI) external {
        _requireAuthorized(agentId);
        delete _cards[agentId];
        _setTokenURI(agentId, newURI);
        emit URIUpdated(agentId, newURI, msg.sender);
    }

    function setMetadata(uint256 agentId, string calldata metadataKey, bytes calldata metadataValue) external {
        _requireAuthorized(agentId);
        _setMetadata(agentId, metadataKey, metadataValue);
    }

    /// @notice Names the agent's wallet, which must consent with an EIP-712 or ERC-1271 signature.
    function setAgentWallet(uint256 agentId, address newWallet, uint256 deadline, bytes calldata signature) external {
        _requireAuthorized(agentId);
        if (newWallet == address(0)) revert ZeroWallet();
        if (deadline < block.timestamp || deadline > block.timestamp + MAX_DEADLINE_DELAY) {
            revert InvalidDeadline(deadline);
        }
        bytes32 digest =
            _hashTypedDataV4(keccak256(abi.encode(WALLET_TYPEHASH, agentId, newWallet, ownerOf(agentId), deadline)));
        if (!SignatureChecker.isValidSignatureNow(newWallet, digest, signature)) {
            revert InvalidWalletSignature(newWallet);
        }
        _setWallet(agentId, newWallet);
    }

    function unsetAgentWallet(uint256 agentId) external {
        _requireAuthorized(agentId);
        _setWallet(agentId, address(0));
    }

    function getMetadata(uint256 agentId, string calldata metadataKey) external view returns (bytes memory) {
        return _isWalletKey(metadataKey) ? _packed(getAgentWallet[agentId]) : _metadata[agentId][metadataKey];
    }

    /// @notice Whether `spender` owns the agent or is approved for it. Reverts when there is no such agent.
    function isAuthorizedOrOwner(address spender, uint256 agentId) public view returns (bool) {
        // The per-token approval comes first because it is what a vault has, and a vault asks every round.
        if (spender != address(0) && _getApproved(agentId) == spender) return true;
        return _isAuthorized(ownerOf(agentId), spender, agentId);
    }

    /// @dev Independence also ends an approval given before it, as to an address where no contract was yet.
    function isApprovedForAll(address owner, address operator) public view override(ERC721, IERC721) returns (bool) {
        return super.isApprovedForAll(owner, operator) && !isIndependent[operator];
    }

    function tokenURI(uint256 agentId) public view override returns (string memory) {
        Card memory card = _cards[agentId];
        return address(card.writer) == address(0) ? super.tokenURI(agentId) : card.writer.agentURI(agentId, card.id);
    }

    function _update(address to, uint256 agentId, address auth) internal override returns (address from) {
        _requireNotIndependent(to);
        from = super._update(to, agentId, auth);
        if (from != address(0)) _setWallet(agentId, address(0));
    }

    function _approve(address to, uint256 agentId, address auth, bool emitEvent) internal override {
        if (to != address(0)) _requireNotIndependent(to);
        super._approve(to, agentId, auth, emitEvent);
    }

    function _setApprovalForAll(address owner, address operator, bool approved) internal override {
        if (approved) _requireNotIndependent(operator);
        super._setApprovalForAll(owner, operator, approved);
    }

    function _setWallet(uint256 agentId, address wallet) private {
        getAgentWallet[agentId] = wallet;
        emit MetadataSet(agentId, WALLET_KEY, WALLET_KEY, _packed(wallet));
    }

    function _setMetadata(uint256 agentId, string memory key, bytes memory value) private {
        if (_isWalletKey(key)) revert ReservedKey();
        _metadata[agentId][key] = value;
        emit MetadataSet(agentId, key, key, value);
    }

    function _requireAuthorized(uint256 agentId) private view {
        if (!isAuthorizedOrOwner(msg.sender, agentId)) revert NotAuthorized(agentId, msg.sender);
    }

    function _requireNotIndependent(address account) private view {
        if (isIndependent[account]) revert IndependentAccount(account);
    }

    function _isWalletKey(string memory key) private pure returns (bool) {
        return keccak256(bytes(key)) == keccak256(bytes(WALLET_KEY));
    }

    function _packed(address wallet) private pure returns (bytes memory) {
        return wallet == address(0) ? bytes("") : abi.encodePacked(wallet);
    }
}
