/* From an option's text to its field in the arguments. */
#ifndef SG_CLI_OPTIONS_OPTION_VALUES_H
#define SG_CLI_OPTIONS_OPTION_VALUES_H

#include "cli/options/arguments.h"

/* Returns what the value should have been, or NULL if it was taken. It may cut the value up. */
typedef const char *value_parser(char *value, void *field, arguments *args);

value_parser as_text, as_item, as_save, as_natural, as_count, as_seed, as_tolerance, as_duration, as_port,
    as_bytes, as_device, as_precision, as_shape, as_dtype, as_role, as_input, as_extent, as_resize, as_scale,
    as_channels, as_separator, as_decimal, as_header;

#endif
