/* What the passes made of one form of IR (signature.h), in a way that serves other sizes.
 *
 * A family learns from witnesses: IRs of its form, each with the passes' result. A size that was the same in
 * all witnesses is fixed. The others fall into classes, whose members were equal in every witness. A new IR
 * is a member if it keeps the fixed sizes and those equalities. Its result is the witnesses' with the
 * classes' new sizes put in.
 *
 * That is right as long as the passes only copied the changing sizes and compared them for equality. Three
 * rules see to it, and a family that breaks one serves no IR:
 *
 * - All witnesses' results have one form, and each size that changes in them belongs to a class. A
 *   slice's offset belongs to the class of an offset.
 * - Passes compute with sizes where they compose nodes that cut, join or regroup an axis. No two such nodes
 *   on changing axes may meet through views and maps, and no two slices with offsets through products and
 *   normalisations either.
 * - The passes must not read constants that follow the sizes. With those, each size has a form of its own.
 *
 * One thread at a time. */
#pragma once

#include "ir/passes/family/signature.h"

typedef struct sg_family sg_family;

sg_error *sg_family_create(sg_family **family);
void sg_family_free(sg_family *family);

/* `result` is what the passes made of `ir`. After an error the family serves no IR. */
sg_error *sg_family_learn(sg_family *family, const sg_ir *ir, const sg_signature *signature,
                          const sg_ir *result);
/* Whether further witnesses are of no use. */
bool sg_family_is_broken(const sg_family *family);

/* The passes' result for `ir`, which the caller frees; or NULL if it is no member. */
sg_error *sg_family_instantiate(const sg_family *family, const sg_ir *ir, const sg_signature *signature,
                                sg_ir **result);
