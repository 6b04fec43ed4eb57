// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Test} from "forge-std/Test.sol";
import {Agenda} from "../../../src/libraries/Agenda.sol";

contract AgendaTest is Test {
    Agenda private agenda;
    uint32[] private waiting;

    function test_Next_IsZeroWithNothingBooked() public view {
        assertEq(agenda.next(), 0);
    }

    function test_Book_TakesABoundaryOnce() public {
        agenda.bookDecision(7);
        agenda.bookRequest(7);
        assertEq(agenda.lastSealed, 7);
        assertEq(agenda.lastRequested, 7);
        assertEq(agenda.next(), 7);
        agenda.cross(7);
        assertEq(agenda.crossed, 7);
        assertEq(agenda.next(), 0);
    }

    function test_Next_IsTheEarlierOfTheEpochsEndAndABooking() public {
        agenda.epochEnd = 4;
        assertEq(agenda.next(), 4);
        agenda.bookRequest(6);
        assertEq(agenda.next(), 4);
        agenda.cross(4);
        agenda.epochEnd = 9;
        assertEq(agenda.next(), 6);
        agenda.cross(6);
        assertEq(agenda.next(), 9);
    }

    function testFuzz_Next_VisitsExactlyTheBookingsInOrder(uint8[24] memory steps) public {
        (uint32 boundary, uint256 visited) = (1, 0);
        for (uint256 i; i < steps.length; ++i) {
            if (steps[i] % 3 == 0 && visited < waiting.length) {
                agenda.cross(waiting[visited++]);
            } else {
                boundary += steps[i] % 2 == 0 ? 1 : steps[i];
                agenda.bookRequest(boundary);
                waiting.push(boundary);
            }
            assertEq(agenda.next(), visited < waiting.length ? waiting[visited] : 0);
        }
    }
}
