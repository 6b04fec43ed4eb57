// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Test} from "forge-std/Test.sol";
import {Requests, RequestsLib} from "../../../src/libraries/Requests.sol";

contract RequestsTest is Test {
    address private constant ANN = address(0xA);
    address private constant BOB = address(0xB);
    Requests private requests;

    function claim(uint32 filledThrough, uint256 amount, bool byOutput) external returns (uint256, uint256) {
        return requests.claim(ANN, filledThrough, amount, byOutput);
    }

    function cancel(uint32 round, uint256 amount) external {
        requests.cancel(round, ANN, amount);
    }

    function test_Add_MergesRequestsOfOneRound() public {
        requests.add(1, ANN, 10);
        requests.add(1, ANN, 5);
        requests.add(1, BOB, 1);
        assertEq(requests.rings[ANN][1].amount, 15);
        assertEq(requests.batches[1].requested, 16);
        assertEq(requests.rings[ANN][1].next, 0);
    }

    function test_Claim_TakesTheOldestFirstEachAtItsOwnRate() public {
        _filled(1, 100, 200);
        _filled(4, 100, 50);
        (uint256 input, uint256 output) = this.claim(4, 140, false);
        assertEq(abi.encode(input, output), abi.encode(140, 220));
        (input, output) = this.claim(4, 10, true);
        assertEq(abi.encode(input, output), abi.encode(20, 10));
    }

    function test_Claim_StepsOverARequestThatFetchedNothing() public {
        _filled(1, 100, 0);
        _filled(2, 100, 100);
        (uint256 input,) = this.claim(2, 100, true);
        assertEq(input, 200);
    }

    function test_ClaimRound_LeavesTheRingWhole() public {
        for (uint32 round = 1; round <= 3; ++round) {
            _filled(round, 10 * round, 100 * round);
        }
        (uint256 input, uint256 output) = requests.claimRound(2, ANN);
        assertEq(abi.encode(input, output), abi.encode(20, 200));
        (input, output) = requests.claimRound(2, ANN);
        assertEq(input + output, 0);
        requests.claimRound(3, ANN);
        _filled(5, 1, 1);
        (input, output) = requests.claimable(ANN, 5);
        assertEq(abi.encode(input, output), abi.encode(11, 101));
    }

    function test_Claim_RevertWhen_NotFilled() public {
        _filled(1, 10, 10);
        requests.add(2, ANN, 10);
        vm.expectRevert(abi.encodeWithSelector(RequestsLib.ExceedsClaimable.selector, 1));
        this.claim(1, 11, false);
    }

    function test_Claim_ReachesAWindowOfRequestsAtATime() public {
        for (uint32 round = 1; round <= 33; ++round) {
            _filled(round, 1, 1);
        }
        (uint256 input,) = requests.claimable(ANN, 33);
        assertEq(input, 32);
        vm.expectRevert(abi.encodeWithSelector(RequestsLib.ExceedsClaimable.selector, 1));
        this.claim(33, 33, false);
        this.claim(33, 32, false);
        (input,) = requests.claimable(ANN, 33);
        assertEq(input, 1);
    }

    function test_Cancel_RevertWhen_OverTheRequest() public {
        requests.add(1, ANN, 10);
        requests.add(1, BOB, 10);
        this.cancel(1, 4);
        assertEq(requests.batches[1].requested, 16);
        vm.expectRevert(abi.encodeWithSelector(RequestsLib.ExceedsRequest.selector, 7, 6));
        this.cancel(1, 7);
    }

    function testFuzz_Claims_NeverTakeMoreThanTheBatchWasGiven(
        uint96 ann,
        uint96 bob,
        uint96 given,
        uint96[4] memory cuts
    ) public {
        requests.add(1, ANN, uint256(ann) + 1);
        requests.add(1, BOB, uint256(bob) + 1);
        requests.batches[1].returned = given;
        (, uint256 paid) = requests.claimRound(1, BOB);
        for (uint256 i; i < cuts.length; ++i) {
            (uint256 maxInput, uint256 maxOutput) = requests.claimable(ANN, 1);
            bool byOutput = cuts[i] % 2 == 0;
            uint256 amount = cuts[i] % ((byOutput ? maxOutput : maxInput) + 1);
            (uint256 input, uint256 output) = this.claim(1, amount, byOutput);
            assertEq(byOutput ? output : input, amount);
            paid += output;
        }
        (, uint256 rest) = requests.claimRound(1, ANN);
        assertLe(paid + rest, given);
    }

    function _filled(uint32 round, uint256 amount, uint256 returned) private {
        requests.add(round, ANN, amount);
        requests.batches[round].returned = returned;
    }
}
