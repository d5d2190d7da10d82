/* A library without any calls. */
const char sg_shim_no_library[] = "";
