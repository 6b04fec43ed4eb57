// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IERC721Errors} from "@openzeppelin/contracts/interfaces/draft-IERC6093.sol";
import {ValidationRegistry} from "../../../src/ValidationRegistry.sol";
import {UnitTest} from "../utils/UnitTest.sol";

/// @dev Each test starts with agents 0 and 1 registered by `owner`. Request `n` has the hash `bytes32(n)`.
contract ValidationRegistryTest is UnitTest {
    ValidationRegistry private validation;
    address private ann = makeAddr("ann");
    address private bob = makeAddr("bob");
    address[] private any;

    function setUp() public override {
        super.setUp();
        validation = stack.validation;
        vm.startPrank(owner);
        stack.identity.register();
        stack.identity.register();
        vm.stopPrank();
    }

    function test_Request_IsPendingAndOutOfTheSummary() public {
        vm.expectEmit();
        emit ValidationRegistry.ValidationRequest(ann, 1, "ipfs://q", _hash(7));
        _request(ann, 1, 7);
        assertTrue(validation.isRequested(_hash(7)));
        assertEq(_status(7), abi.encode(ann, 1, 0, 0, "", GENESIS));
        _assertSummary(1, any, "", 0, 0);
    }

    function test_Request_IsForTheOwnerOrAnOperator() public {
        _expect(ValidationRegistry.NotAuthorized.selector, abi.encode(0, this));
        validation.validationRequest(ann, 0, "", _hash(1));
        vm.prank(owner);
        stack.identity.approve(address(this), 0);
        validation.validationRequest(ann, 0, "", _hash(1));
        _expect(ValidationRegistry.NotAuthorized.selector, abi.encode(1, this));
        validation.validationRequest(ann, 1, "", _hash(2));
    }

    function test_Request_RevertWhen_ValidatorZeroAgentUnknownOrHashTaken() public {
        vm.expectRevert(ValidationRegistry.ZeroValidator.selector);
        _request(address(0), 0, 1);
        _expect(IERC721Errors.ERC721NonexistentToken.selector, abi.encode(2));
        _request(ann, 2, 1);
        _request(ann, 0, 1);
        _expect(ValidationRegistry.RequestExists.selector, abi.encode(1));
        _request(bob, 1, 1);
    }

    function test_Response_IsRecordedAndCanBeReplaced() public {
        _request(ann, 1, 7);
        vm.warp(GENESIS + 5);
        vm.expectEmit();
        emit ValidationRegistry.ValidationResponse(ann, 1, _hash(7), 100, "ipfs://a", _hash(9), "soft");
        vm.prank(ann);
        validation.validationResponse(_hash(7), 100, "ipfs://a", _hash(9), "soft");
        assertEq(_status(7), abi.encode(ann, 1, 100, 9, "soft", GENESIS + 5));
        _respond(ann, 7, 0, "hard");
        assertEq(_status(7), abi.encode(ann, 1, 0, 0, "hard", GENESIS + 5));
        _assertSummary(1, any, "", 1, 0);
        _assertSummary(1, any, "soft", 0, 0);
    }

    function test_Response_RevertWhen_NotTheValidatorOrOver100() public {
        _request(ann, 0, 1);
        _expect(ValidationRegistry.NotValidator.selector, abi.encode(1, owner));
        _respond(owner, 1, 50, "");
        _expect(ValidationRegistry.ResponseOutOfRange.selector, abi.encode(101));
        _respond(ann, 1, 101, "");
    }

    function test_RevertWhen_RequestUnknown() public {
        _expect(ValidationRegistry.UnknownRequest.selector, abi.encode(1));
        _respond(ann, 1, 50, "");
        _expect(ValidationRegistry.UnknownRequest.selector, abi.encode(1));
        validation.getValidationStatus(_hash(1));
    }

    function test_Summary_FloorsTheMeanAndCountsAValidatorOnce() public {
        _request(ann, 0, 1);
        _request(bob, 0, 2);
        _respond(ann, 1, 50, "a");
        _respond(bob, 2, 49, "a");
        _assertSummary(0, any, "", 2, 49);
        _assertSummary(0, _list(ann, bob), "a", 2, 49);
        _assertSummary(0, _list(ann, ann), "", 1, 50);
        _assertSummary(0, _list(stranger), "", 0, 0);
        _assertSummary(0, any, "never used", 0, 0);
        _assertSummary(1, any, "", 0, 0);
    }

    function testFuzz_Summary_EqualsAWalkOverTheLatestAnswers(uint16[12] memory answers) public {
        string[3] memory tags = ["", "a", "b"];
        for (uint256 n; n < 4; ++n) {
            _request(n == 0 ? bob : ann, 0, n);
        }
        uint16[4] memory latest; // 0 while pending
        for (uint256 i; i < answers.length; ++i) {
            uint256 n = answers[i] % 4;
            latest[n] = answers[i] / 4 + 1;
            // forge-lint: disable-next-line(unsafe-typecast) at most 100
            _respond(n == 0 ? bob : ann, n, uint8(latest[n] % 101), tags[latest[n] % 3]);
        }
        for (uint256 tag; tag < tags.length; ++tag) {
            (uint256 count, uint256 sum) = (0, 0);
            for (uint256 n; n < 4; ++n) {
                if (latest[n] == 0 || (tag != 0 && latest[n] % 3 != tag)) continue;
                (count, sum) = (count + 1, sum + latest[n] % 101);
            }
            _assertSummary(0, any, tags[tag], count, count == 0 ? 0 : sum / count);
        }
    }

    function test_Summary_ForOneValidatorCostsTheSameAtAnyLengthOfHistory() public {
        _request(ann, 0, 0);
        _respond(ann, 0, 50, "a");
        uint256[2] memory atFirst = [_summaryGas(""), _summaryGas("a")];
        for (uint160 n = 1; n <= 400; ++n) {
            address validator = n % 2 == 0 ? ann : address(n + 1_000);
            _request(validator, 0, n);
            _respond(validator, n, 50, n % 4 == 0 ? "a" : vm.toString(n));
        }
        _assertSummary(0, _list(ann), "", 201, 50);
        assertEq(_summaryGas(""), atFirst[0]);
        assertEq(_summaryGas("a"), atFirst[1]);
    }

    function test_Listings_GroupRequestsByPair() public {
        _request(ann, 0, 1);
        _request(bob, 0, 2);
        _request(ann, 1, 3);
        _request(ann, 0, 4);
        assertEq(abi.encodePacked(validation.getAgentValidations(0)), abi.encode(1, 4, 2));
        assertEq(abi.encodePacked(validation.getValidatorRequests(ann)), abi.encode(1, 4, 3));
        assertEq(validation.getValidatorRequests(stranger).length, 0);
    }

    function _request(address validator, uint256 agentId, uint256 n) private {
        vm.prank(owner);
        validation.validationRequest(validator, agentId, "ipfs://q", _hash(n));
    }

    function _respond(address validator, uint256 n, uint8 response, string memory tag) private {
        vm.prank(validator);
        validation.validationResponse(_hash(n), response, "", 0, tag);
    }

    /// @dev Of the second call, when every slot that it reads is warm.
    function _summaryGas(string memory tag) private view returns (uint256) {
        validation.getSummary(0, _list(ann), tag);
        validation.getSummary(0, _list(ann), tag);
        return vm.lastCallGas().gasTotalUsed;
    }

    function _status(uint256 n) private view returns (bytes memory) {
        (bool done, bytes memory status) =
            address(validation).staticcall(abi.encodeCall(validation.getValidationStatus, _hash(n)));
        assertTrue(done);
        return status;
    }

    function _assertSummary(uint256 id, address[] memory validators, string memory tag, uint256 count, uint256 mean)
        private
        view
    {
        (uint64 actualCount, uint8 actualMean) = validation.getSummary(id, validators, tag);
        assertEq(actualCount, count);
        assertEq(actualMean, mean);
    }

    function _hash(uint256 n) private pure returns (bytes32) {
        return bytes32(n);
    }
}
