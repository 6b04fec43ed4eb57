// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Bytes} from "@openzeppelin/contracts/utils/Bytes.sol";

/// @notice Agents' names are chosen by strangers, and end up in registration files and in every reader's decoder.
library NamesLib {
    error NameNotText(uint256 position);

    /// @notice Reverts unless `name` is well-formed UTF-8 (RFC 3629) with no ASCII control character.
    // slither-disable-next-line cyclomatic-complexity the branches are the RFC's table
    function requireText(bytes calldata name) internal pure {
        // How many bytes the character still needs, and the range of the next.
        (uint256 missing, uint256 low, uint256 high) = (0, 0, 0);
        for (uint256 i; i < name.length; ++i) {
            uint256 char = uint8(name[i]);
            if (missing != 0) {
                if (char < low || char > high) revert NameNotText(i);
                (missing, low, high) = (missing - 1, 0x80, 0xbf);
            } else if (char < 0x20 || char > 0x7e) {
                if (char < 0xc2 || char > 0xf4) revert NameNotText(i);
                missing = char < 0xe0 ? 1 : char < 0xf0 ? 2 : 3;
                low = char == 0xe0 ? 0xa0 : char == 0xf0 ? 0x90 : 0x80; // no overlong forms
                high = char == 0xed ? 0x9f : char == 0xf4 ? 0x8f : 0xbf; // no surrogates, nothing past U+10FFFF
            }
        }
        if (missing != 0) revert NameNotText(name.length);
    }

    /// @notice Escapes a name for a JSON string, at half the gas of `Strings.escapeJSON`.
    /// @dev Assumes that it has passed `requireText`, which leaves only quotes and backslashes to escape.
    function escape(bytes memory name) internal pure returns (string memory) {
        bytes memory escaped = new bytes(2 * name.length);
        uint256 length = 0;
        unchecked {
            for (uint256 i; i < name.length; ++i) {
                bytes1 char = name[i];
                if (char == '"' || char == "\\") escaped[length++] = "\\";
                escaped[length++] = char;
            }
        }
        return string(Bytes.slice(escaped, 0, length));
    }
}
