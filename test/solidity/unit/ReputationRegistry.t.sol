// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IERC721Errors} from "@openzeppelin/contracts/interfaces/draft-IERC6093.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {IdentityLinked} from "../../../src/IdentityLinked.sol";
import {ReputationRegistry} from "../../../src/ReputationRegistry.sol";
import {UnitTest} from "../utils/UnitTest.sol";

/// @dev Each test starts with agent 0 registered by `owner`.
contract ReputationRegistryTest is UnitTest {
    ReputationRegistry private reputation;
    address private ann = makeAddr("ann");
    address private bob = makeAddr("bob");
    address[] private all;

    function setUp() public override {
        super.setUp();
        reputation = stack.reputation;
        vm.prank(owner);
        stack.identity.register();
    }

    function test_Initialize_OnlyOnceAndOnlyByTheDeployer() public {
        assertEq(address(reputation.getIdentityRegistry()), address(stack.identity));
        vm.expectRevert(IdentityLinked.CannotInitialize.selector);
        reputation.initialize(stack.identity);
        reputation = ReputationRegistry(vm.deployCode("ReputationRegistry.sol"));
        vm.prank(stranger);
        vm.expectRevert(IdentityLinked.CannotInitialize.selector);
        reputation.initialize(stack.identity);
    }

    function test_GiveFeedback_StoresTheValueAndEmitsTheRest() public {
        vm.expectEmit();
        emit ReputationRegistry.NewFeedback(
            0, ann, 1, -32, 1, "tradingYield", "tradingYield", "day", "https://a", "ipfs://b", keccak256("b")
        );
        vm.prank(ann);
        reputation.giveFeedback(0, -32, 1, "tradingYield", "day", "https://a", "ipfs://b", keccak256("b"));
        assertEq(_read(ann, 1), abi.encode(-32, 1, "tradingYield", "day", false));
    }

    function test_GiveFeedback_CountsFromOneForEachClient() public {
        _give(ann, 1, 0);
        _give(bob, 1, 0);
        _give(ann, 1, 0);
        assertEq(abi.encode(reputation.getLastIndex(0, ann), reputation.getLastIndex(0, bob)), abi.encode(2, 1));
        assertEq(reputation.getLastIndex(1, ann), 0);
        assertEq(reputation.getClients(0), _list(ann, bob));
    }

    function test_GiveFeedback_RevertWhen_ValueOutOfRange() public {
        _give(ann, 1e38, 18);
        _give(ann, -1e38, 0);
        _expect(ReputationRegistry.TooManyDecimals.selector, abi.encode(19));
        _give(ann, 1, 19);
        _expect(ReputationRegistry.ValueOutOfRange.selector, abi.encode(1e38 + 1));
        _give(ann, 1e38 + 1, 0);
        _expect(ReputationRegistry.ValueOutOfRange.selector, abi.encode(-1e38 - 1));
        _give(ann, -1e38 - 1, 0);
    }

    function test_GiveFeedback_RevertWhen_FromTheOwnerOrAnOperator() public {
        vm.startPrank(owner);
        stack.identity.approve(ann, 0);
        stack.identity.setApprovalForAll(bob, true);
        vm.stopPrank();
        address[3] memory insiders = [owner, ann, bob];
        for (uint256 i; i < insiders.length; ++i) {
            _expect(ReputationRegistry.SelfFeedback.selector, abi.encode(0, insiders[i]));
            _give(insiders[i], 1, 0);
        }
    }

    function test_GiveFeedback_RevertWhen_NoSuchAgent() public {
        _expect(IERC721Errors.ERC721NonexistentToken.selector, abi.encode(1));
        reputation.giveFeedback(1, 1, 0, "", "", "", "", 0);
    }

    function test_Revoke_OnceAndOnlyByTheAuthor() public {
        _give(ann, 5, 0);
        _expect(ReputationRegistry.UnknownFeedback.selector, abi.encode(0, this, 1));
        reputation.revokeFeedback(0, 1);
        vm.startPrank(ann);
        vm.expectEmit();
        emit ReputationRegistry.FeedbackRevoked(0, ann, 1);
        reputation.revokeFeedback(0, 1);
        assertEq(_read(ann, 1), abi.encode(5, 0, "a", "x", true));
        _assertSummary(_list(ann), "", "", abi.encode(0, 0, 0));
        _expect(ReputationRegistry.AlreadyRevoked.selector, abi.encode(1));
        reputation.revokeFeedback(0, 1);
    }

    function test_ReadFeedback_RevertWhen_IndexOutOfRange() public {
        _give(ann, 5, 0);
        _expect(ReputationRegistry.UnknownFeedback.selector, abi.encode(0, ann, 0));
        reputation.readFeedback(0, ann, 0);
        _expect(ReputationRegistry.UnknownFeedback.selector, abi.encode(0, ann, 2));
        reputation.readFeedback(0, ann, 2);
    }

    function test_Responses_AreCountedByClientIndexAndResponder() public {
        _give(ann, 1, 0);
        _give(ann, 1, 0);
        _give(bob, 1, 0);
        vm.expectEmit();
        emit ReputationRegistry.ResponseAppended(0, ann, 1, owner, "ipfs://r", keccak256("r"));
        _respond(owner, ann, 1);
        _respond(owner, ann, 1);
        _respond(stranger, ann, 2);
        _respond(stranger, bob, 1);
        assertEq(reputation.getResponseCount(0, address(0), 0, all), 4);
        assertEq(reputation.getResponseCount(0, ann, 0, all), 3);
        assertEq(reputation.getResponseCount(0, ann, 1, all), 2);
        assertEq(reputation.getResponseCount(0, ann, 9, all), 0);
        assertEq(reputation.getResponseCount(0, ann, 1, _list(stranger)), 0);
        assertEq(reputation.getResponseCount(0, address(0), 0, _list(stranger, trader)), 2);
    }

    function test_AppendResponse_RevertWhen_EmptyOrToNothing() public {
        vm.expectRevert(ReputationRegistry.EmptyResponseURI.selector);
        reputation.appendResponse(0, ann, 1, "", 0);
        _expect(ReputationRegistry.UnknownFeedback.selector, abi.encode(0, ann, 1));
        _respond(owner, ann, 1);
    }

    function test_Summary_FiltersByClientAndTags() public {
        _give(ann, 10, 0);
        _give(bob, 40, 0);
        vm.prank(bob);
        reputation.giveFeedback(0, 100, 0, "a", "y", "", "", 0);
        _assertSummary(_list(ann, bob), "", "", abi.encode(3, 50, 0));
        _assertSummary(_list(ann, bob), "a", "x", abi.encode(2, 25, 0));
        _assertSummary(_list(bob), "", "y", abi.encode(1, 100, 0));
        _assertSummary(_list(ann, ann), "a", "", abi.encode(2, 10, 0));
        _assertSummary(_list(ann, bob), "b", "", abi.encode(0, 0, 0));
    }

    function test_Summary_UsesTheMostFrequentDecimalsAndTheSmallerOnATie() public {
        _give(ann, -155, 2);
        _give(ann, -2, 1);
        _assertSummary(_list(ann), "", "", abi.encode(2, -8, 1));
        _give(ann, 1, 2);
        _assertSummary(_list(ann), "", "", abi.encode(3, -58, 2));
    }

    function testFuzz_Summary_IsTheMeanCutTowardZero(int120[3] memory values, uint8 decimals) public {
        int256 sum = 0;
        for (uint256 i; i < values.length; ++i) {
            _give(ann, values[i], decimals % 19);
            sum += values[i];
        }
        _assertSummary(_list(ann), "", "", abi.encode(3, sum / 3, decimals % 19));
    }

    function test_Summary_RevertWhen_NoClientsOrTheMeanDoesNotFit() public {
        vm.expectRevert(ReputationRegistry.NoClients.selector);
        reputation.getSummary(0, all, "", "");
        _give(ann, 1e38, 0);
        _give(ann, 0, 18);
        _give(ann, 0, 18);
        vm.expectPartialRevert(SafeCast.SafeCastOverflowedIntDowncast.selector);
        reputation.getSummary(0, _list(ann), "", "");
    }

    function test_ReadAll_ListsEveryClientAndRevokedOnesOnRequest() public {
        _give(ann, 10, 0);
        _give(bob, 20, 1);
        _give(ann, 30, 2);
        vm.prank(ann);
        reputation.revokeFeedback(0, 1);
        ReputationRegistry.Listing memory found = _readAll(all, "", false);
        assertEq(found.clients, _list(ann, bob));
        assertEq(abi.encode(found.indexes[0], found.values[0], found.valueDecimals[0]), abi.encode(2, 30, 2));
        assertEq(abi.encode(found.tag1s[1], found.tag2s[1], found.revoked[1]), abi.encode("a", "x", false));
        found = _readAll(_list(ann), "a", true);
        assertEq(found.clients, _list(ann, ann));
        assertTrue(found.revoked[0]);
        assertEq(_readAll(all, "b", true).clients.length, 0);
    }

    function _give(address client, int128 value, uint8 decimals) private {
        vm.prank(client);
        reputation.giveFeedback(0, value, decimals, "a", "x", "", "", 0);
    }

    function _respond(address responder, address client, uint64 feedbackIndex) private {
        vm.prank(responder);
        reputation.appendResponse(0, client, feedbackIndex, "ipfs://r", keccak256("r"));
    }

    function _read(address client, uint64 feedbackIndex) private view returns (bytes memory) {
        return _call(abi.encodeCall(reputation.readFeedback, (0, client, feedbackIndex)));
    }

    /// @dev Seven lists are too deep for the stack, but they are encoded as one `Listing` is, less its offset.
    function _readAll(address[] memory clients, string memory tag1, bool revoked)
        private
        view
        returns (ReputationRegistry.Listing memory)
    {
        bytes memory lists = _call(abi.encodeCall(reputation.readAllFeedback, (0, clients, tag1, "", revoked)));
        return abi.decode(bytes.concat(abi.encode(32), lists), (ReputationRegistry.Listing));
    }

    function _assertSummary(address[] memory clients, string memory tag1, string memory tag2, bytes memory expected)
        private
        view
    {
        assertEq(_call(abi.encodeCall(reputation.getSummary, (0, clients, tag1, tag2))), expected);
    }

    function _call(bytes memory data) private view returns (bytes memory) {
        (bool done, bytes memory result) = address(reputation).staticcall(data);
        assertTrue(done);
        return result;
    }
}
