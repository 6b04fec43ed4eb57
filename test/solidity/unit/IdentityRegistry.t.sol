// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IERC721Errors} from "@openzeppelin/contracts/interfaces/draft-IERC6093.sol";
import {IERC1271} from "@openzeppelin/contracts/interfaces/IERC1271.sol";
import {IERC721} from "@openzeppelin/contracts/token/ERC721/IERC721.sol";
import {IdentityRegistry} from "../../../src/IdentityRegistry.sol";
import {IAgentCard} from "../../../src/interfaces/IAgentCard.sol";
import {UnitTest} from "../utils/UnitTest.sol";

/// @dev Each test starts with agent 0 registered by `owner`. This contract also plays a card writer and a smart wallet.
contract IdentityRegistryTest is UnitTest, IAgentCard, IERC1271 {
    uint256 private constant WALLET_KEY = 0xB0B;
    IdentityRegistry private identity;
    IdentityRegistry.MetadataEntry[] private entries;
    address private wallet = vm.addr(WALLET_KEY);

    function setUp() public override {
        vm.warp(GENESIS);
        identity = IdentityRegistry(vm.deployCode("IdentityRegistry.sol"));
        vm.prank(owner);
        identity.register("ipfs://first");
    }

    function agentURI(uint256 agentId, uint96 cardId) external pure returns (string memory) {
        return string.concat(vm.toString(agentId), "/", vm.toString(cardId));
    }

    function isValidSignature(bytes32 digest, bytes memory signature) external pure returns (bytes4) {
        return keccak256(signature) == keccak256(abi.encode(digest)) ? this.isValidSignature.selector : bytes4(0);
    }

    function test_Register_CountsIdsFromZero() public {
        assertEq(identity.ownerOf(0), owner);
        assertEq(identity.tokenURI(0), "ipfs://first");
        vm.prank(stranger);
        assertEq(identity.register(), 1);
        assertEq(identity.tokenURI(1), "");
        assertEq(identity.agentCount(), 2);
        assertTrue(identity.supportsInterface(type(IERC721).interfaceId));
    }

    function test_Register_EmitsTheStandardsEvents() public {
        entries.push(IdentityRegistry.MetadataEntry({metadataKey: "model", metadataValue: "rules"}));
        vm.expectEmit();
        emit IdentityRegistry.Registered(1, "ipfs://x", stranger);
        vm.expectEmit();
        emit IdentityRegistry.MetadataSet(1, "agentWallet", "agentWallet", abi.encodePacked(stranger));
        vm.expectEmit();
        emit IdentityRegistry.MetadataSet(1, "model", "model", "rules");
        vm.expectEmit();
        emit IERC721.Transfer(address(0), stranger, 1);
        vm.prank(stranger);
        identity.register("ipfs://x", entries);
        assertEq(identity.getMetadata(1, "model"), bytes("rules"));
        assertEq(identity.getMetadata(0, "model"), bytes(""));
    }

    function test_Register_RevertWhen_CallerCannotHoldTokens() public {
        _expect(IERC721Errors.ERC721InvalidReceiver.selector, abi.encode(this));
        identity.register();
    }

    function test_WalletKey_IsReserved() public {
        entries.push(IdentityRegistry.MetadataEntry({metadataKey: "agentWallet", metadataValue: ""}));
        vm.startPrank(owner);
        vm.expectRevert(IdentityRegistry.ReservedKey.selector);
        identity.register("", entries);
        vm.expectRevert(IdentityRegistry.ReservedKey.selector);
        identity.setMetadata(0, "agentWallet", "");
    }

    function test_Writes_AreForTheOwnerAndBothKindsOfOperator() public {
        vm.startPrank(owner);
        identity.approve(operator, 0);
        identity.setApprovalForAll(trader, true);
        address[3] memory writers = [owner, operator, trader];
        for (uint256 i; i < writers.length; ++i) {
            vm.startPrank(writers[i]);
            vm.expectEmit();
            emit IdentityRegistry.URIUpdated(0, vm.toString(i), writers[i]);
            identity.setAgentURI(0, vm.toString(i));
            identity.setMetadata(0, "n", abi.encode(i));
            assertEq(identity.tokenURI(0), vm.toString(i));
            assertEq(identity.getMetadata(0, "n"), abi.encode(i));
        }
    }

    function test_Writes_RevertWhen_CallerNotAuthorized() public {
        _expect(IdentityRegistry.NotAuthorized.selector, abi.encode(0, this));
        identity.setAgentURI(0, "");
        _expect(IdentityRegistry.NotAuthorized.selector, abi.encode(0, this));
        identity.setMetadata(0, "n", "");
        _expect(IdentityRegistry.NotAuthorized.selector, abi.encode(0, this));
        identity.setAgentWallet(0, wallet, GENESIS, "");
        _expect(IdentityRegistry.NotAuthorized.selector, abi.encode(0, this));
        identity.unsetAgentWallet(0);
        assertFalse(identity.isAuthorizedOrOwner(address(0), 0));
    }

    function test_Views_RevertWhen_NoSuchAgent() public {
        _expect(IERC721Errors.ERC721NonexistentToken.selector, abi.encode(1));
        identity.isAuthorizedOrOwner(address(0), 1);
        _expect(IERC721Errors.ERC721NonexistentToken.selector, abi.encode(1));
        identity.tokenURI(1);
    }

    function test_Wallet_StartsAsTheOwnerAndClearsOnTransfer() public {
        _assertWallet(owner);
        vm.startPrank(owner);
        identity.approve(operator, 0);
        identity.transferFrom(owner, stranger, 0);
        _assertWallet(address(0));
        assertFalse(identity.isAuthorizedOrOwner(operator, 0));
    }

    function test_Wallet_IsSetWithItsOwnSignatureAndCanBeUnset() public {
        vm.startPrank(owner);
        identity.setAgentWallet(0, wallet, GENESIS + 300, _sign(WALLET_KEY, _digest(wallet, GENESIS + 300)));
        _assertWallet(wallet);
        identity.setAgentWallet(0, address(this), GENESIS, abi.encode(_digest(address(this), GENESIS)));
        _assertWallet(address(this));
        identity.unsetAgentWallet(0);
        _assertWallet(address(0));
    }

    function test_SetAgentWallet_RevertWhen_ZeroOrOutOfTime() public {
        vm.startPrank(owner);
        vm.expectRevert(IdentityRegistry.ZeroWallet.selector);
        identity.setAgentWallet(0, address(0), GENESIS, "");
        _expect(IdentityRegistry.InvalidDeadline.selector, abi.encode(GENESIS - 1));
        identity.setAgentWallet(0, wallet, GENESIS - 1, "");
        _expect(IdentityRegistry.InvalidDeadline.selector, abi.encode(GENESIS + 301));
        identity.setAgentWallet(0, wallet, GENESIS + 301, "");
    }

    function test_SetAgentWallet_RevertWhen_TheWalletHasNotConsented() public {
        bytes memory byAnother = _sign(REPORTER_KEY, _digest(wallet, GENESIS));
        bytes memory forTheOldOwner = _sign(WALLET_KEY, _digest(wallet, GENESIS));
        vm.startPrank(owner);
        _expect(IdentityRegistry.InvalidWalletSignature.selector, abi.encode(wallet));
        identity.setAgentWallet(0, wallet, GENESIS, byAnother);
        _expect(IdentityRegistry.InvalidWalletSignature.selector, abi.encode(this));
        identity.setAgentWallet(0, address(this), GENESIS, "no");
        identity.transferFrom(owner, stranger, 0);
        vm.startPrank(stranger);
        _expect(IdentityRegistry.InvalidWalletSignature.selector, abi.encode(wallet));
        identity.setAgentWallet(0, wallet, GENESIS, forTheOldOwner);
    }

    function test_RegisterFor_LetsTheCallerWriteTheFileUntilTheOwnerDoes() public {
        vm.expectEmit();
        emit IdentityRegistry.Registered(1, "1/7", stranger);
        vm.expectEmit();
        emit IdentityRegistry.MetadataSet(1, "agentWallet", "agentWallet", "");
        identity.registerFor(stranger, operator, 7);
        assertEq(abi.encode(identity.ownerOf(1), identity.getApproved(1)), abi.encode(stranger, operator));
        assertEq(identity.getAgentWallet(1), address(0));
        assertFalse(identity.isAuthorizedOrOwner(address(this), 1));
        assertEq(identity.tokenURI(1), "1/7");
        vm.prank(stranger);
        identity.setAgentURI(1, "ipfs://mine");
        assertEq(identity.tokenURI(1), "ipfs://mine");
    }

    function test_Independent_CannotBeMadeAnOwnerOrOperator() public {
        vm.expectEmit();
        emit IdentityRegistry.IndependenceDeclared(stranger);
        vm.prank(stranger);
        identity.declareIndependent();
        vm.startPrank(owner);
        _expect(IdentityRegistry.IndependentAccount.selector, abi.encode(stranger));
        identity.approve(stranger, 0);
        _expect(IdentityRegistry.IndependentAccount.selector, abi.encode(stranger));
        identity.setApprovalForAll(stranger, true);
        _expect(IdentityRegistry.IndependentAccount.selector, abi.encode(stranger));
        identity.transferFrom(owner, stranger, 0);
        _expect(IdentityRegistry.IndependentAccount.selector, abi.encode(stranger));
        identity.registerFor(owner, stranger, 0);
        identity.setApprovalForAll(stranger, false);
    }

    function test_Independent_LosesAnEarlierApprovalForAll() public {
        vm.prank(owner);
        identity.setApprovalForAll(stranger, true);
        vm.prank(stranger);
        identity.declareIndependent();
        assertFalse(identity.isAuthorizedOrOwner(stranger, 0));
    }

    function _digest(address newWallet, uint256 deadline) private view returns (bytes32) {
        bytes32 domain = keccak256(
            abi.encode(
                keccak256("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)"),
                keccak256("ERC8004IdentityRegistry"),
                keccak256("1"),
                block.chainid,
                identity
            )
        );
        bytes32 typeHash = keccak256("AgentWalletSet(uint256 agentId,address newWallet,address owner,uint256 deadline)");
        bytes32 message = keccak256(abi.encode(typeHash, 0, newWallet, owner, deadline));
        return keccak256(abi.encodePacked("\x19\x01", domain, message));
    }

    function _assertWallet(address expected) private view {
        assertEq(identity.getAgentWallet(0), expected);
        assertEq(
            identity.getMetadata(0, "agentWallet"), expected == address(0) ? bytes("") : abi.encodePacked(expected)
        );
    }
}
