#ifndef SG_MODEL_COMPILED_BUILD_ID_H
#define SG_MODEL_COMPILED_BUILD_ID_H

/* A hash of the sources that this library was built from. build_id.py defines it. */
extern const char sg_build_id[];

#endif
