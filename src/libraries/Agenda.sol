// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

/// @notice The boundaries that a vault has to cross, so that it can jump all the others in one step.
/// @dev A boundary is booked by a decision or a request. Only the next one can be, so bookings only ever ascend.
struct Agenda {
    uint32 crossed; // the newest boundary crossed
    uint32 epochEnd; // where the open epoch must be looked at next; 0 with none open
    uint32 lastSealed;
    uint32 lastRequested;
    uint32 lastBooked;
    uint32 lastBookedCrossed;
    mapping(uint32 booked => uint32) afterGap; // the next booking, kept only where it is not the next round
}

using AgendaLib for Agenda global;

library AgendaLib {
    function bookDecision(Agenda storage self, uint32 boundary) internal {
        self.lastSealed = boundary;
        _book(self, boundary);
    }

    function bookRequest(Agenda storage self, uint32 boundary) internal {
        self.lastRequested = boundary;
        _book(self, boundary);
    }

    /// @dev Assumes that `boundary` is `next()`.
    function cross(Agenda storage self, uint32 boundary) internal {
        if (boundary == _nextBooked(self)) self.lastBookedCrossed = boundary;
        self.crossed = boundary;
    }

    /// @return The next boundary to cross, or 0 when there is none.
    function next(Agenda storage self) internal view returns (uint32) {
        (uint32 booked, uint32 epochEnd) = (_nextBooked(self), self.epochEnd);
        return booked == 0 || (epochEnd != 0 && epochEnd < booked) ? epochEnd : booked;
    }

    function _book(Agenda storage self, uint32 boundary) private {
        uint32 last = self.lastBooked;
        if (boundary == last) return;
        if (boundary != last + 1) self.afterGap[last] = boundary;
        self.lastBooked = boundary;
    }

    function _nextBooked(Agenda storage self) private view returns (uint32) {
        (uint32 from, uint32 last) = (self.lastBookedCrossed, self.lastBooked);
        if (from == last) return 0;
        if (from + 1 == last) return last;
        uint32 afterGap = self.afterGap[from];
        return afterGap == 0 ? from + 1 : afterGap;
    }
}
