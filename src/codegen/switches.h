/* Optimisations of the backends that a user can switch off by name, as with the IR's passes. Constant data.
 */
#pragma once

typedef enum sg_switch {
    SG_SWITCH_WINOGRAD = 1 << 0,
    SG_SWITCH_CHAIN_LAYERS = 1 << 1,
    SG_SWITCH_TILE_LAYERS = 1 << 2,
} sg_switch;

/* Name i stands for bit i. */
static const char *const sg_switch_names[] = {"winograd", "chain-layers", "tile-layers"};
