// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";

/// @notice All requests of one kind for one round. They share one rate: `returned / requested`.
struct Batch {
    uint256 requested;
    uint256 returned;
}

struct Request {
    uint192 amount;
    uint32 previous;
    uint32 next;
}

/// @notice One direction of an ERC-7540 vault: deposits (assets for shares) or redemptions (shares for assets).
/// @dev A controller's open requests form a ring, oldest first, through the entry for round 0.
struct Requests {
    mapping(uint32 round => Batch) batches;
    mapping(address controller => mapping(uint32 round => Request)) rings;
}

using RequestsLib for Requests global;

/// @dev Every division rounds against the claimant, so a batch never pays out more than it was given.
library RequestsLib {
    /// @dev How many requests one claim reaches. Anyone may request for any controller, so the walk needs a bound.
    uint256 internal constant WINDOW = 32;

    error ExceedsClaimable(uint256 missing);
    error ExceedsRequest(uint256 amount, uint256 requested);

    /// @dev Assumes that `round` is the newest of the controller's requests, and that `amount` is not zero.
    function add(Requests storage self, uint32 round, address controller, uint256 amount) internal {
        mapping(uint32 => Request) storage ring = self.rings[controller];
        Request storage request = ring[round];
        if (request.amount == 0) {
            uint32 newest = ring[0].previous;
            request.previous = newest;
            ring[newest].next = round;
            ring[0].previous = round;
        }
        request.amount += SafeCast.toUint192(amount);
        self.batches[round].requested += amount;
    }

    /// @dev Assumes that the batch is not filled yet.
    function cancel(Requests storage self, uint32 round, address controller, uint256 amount) internal {
        _reduce(self.rings[controller], round, amount);
        self.batches[round].requested -= amount;
    }

    /// @notice Claims the whole of one request, wherever it stands in the ring. Assumes that its batch is filled.
    function claimRound(Requests storage self, uint32 round, address controller)
        internal
        returns (uint256 input, uint256 output)
    {
        input = self.rings[controller][round].amount;
        output = quote(self, round, input);
        _reduce(self.rings[controller], round, input);
    }

    /// @notice Claims from the oldest filled requests until `amount` is reached.
    /// @param byOutput Whether `amount` counts what is received rather than what was put in.
    function claim(Requests storage self, address controller, uint32 filledThrough, uint256 amount, bool byOutput)
        internal
        returns (uint256 input, uint256 output)
    {
        mapping(uint32 => Request) storage ring = self.rings[controller];
        for (uint256 i; amount != 0; ++i) {
            uint32 round = ring[0].next;
            if (round == 0 || round > filledThrough || i == WINDOW) revert ExceedsClaimable(amount);
            (uint256 taken, uint256 given) = _part(self.batches[round], ring[round].amount, amount, byOutput);
            _reduce(ring, round, taken);
            input += taken;
            output += given;
            amount -= byOutput ? given : taken;
        }
    }

    /// @notice The most that one call to `claim` can take and give.
    function claimable(Requests storage self, address controller, uint32 filledThrough)
        internal
        view
        returns (uint256 input, uint256 output)
    {
        mapping(uint32 => Request) storage ring = self.rings[controller];
        uint32 round = ring[0].next;
        for (uint256 i; i < WINDOW && round != 0 && round <= filledThrough; ++i) {
            input += ring[round].amount;
            output += quote(self, round, ring[round].amount);
            round = ring[round].next;
        }
    }

    /// @notice What `input` gets at the rate of a filled batch.
    function quote(Requests storage self, uint32 round, uint256 input) internal view returns (uint256) {
        Batch storage batch = self.batches[round];
        return input == 0 ? 0 : Math.mulDiv(input, batch.returned, batch.requested);
    }

    function _part(Batch memory batch, uint256 available, uint256 wanted, bool byOutput)
        private
        pure
        returns (uint256 taken, uint256 given)
    {
        taken = byOutput ? available : Math.min(available, wanted);
        given = Math.mulDiv(taken, batch.returned, batch.requested);
        if (byOutput && given > wanted) {
            return (Math.mulDiv(wanted, batch.requested, batch.returned, Math.Rounding.Ceil), wanted);
        }
    }

    function _reduce(mapping(uint32 => Request) storage ring, uint32 round, uint256 amount) private {
        Request memory request = ring[round];
        if (amount > request.amount) revert ExceedsRequest(amount, request.amount);
        if (amount < request.amount) {
            ring[round].amount = SafeCast.toUint192(request.amount - amount);
        } else if (amount != 0) {
            ring[request.previous].next = request.next;
            ring[request.next].previous = request.previous;
            delete ring[round];
        }
    }
}
