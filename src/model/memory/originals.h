/* Which of a model's weights may give up their pages once they are packed; see base/layouts/original.h. */
#pragma once

#include "model/model.h"

/* The last step of loading. */
sg_error *sg_mark_originals(sg_model *model);
/* For a caller that reads all the weights, or the files that hold them. Safe on any thread. */
sg_error *sg_keep_originals(const sg_model *model);
/* Before the plans of a model that is being freed. */
void sg_abandon_originals(const sg_model *model);
