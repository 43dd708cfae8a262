/* Reads a function's instructions from a local file of the same build. */
#pragma once

#include "cli/annotate/annotation.h"
#include "lib/query/selection.h"

/* Fills the temporary table `listed` for the function in `subject`, or says why it cannot. */
int binary_list_instructions(struct selection *selection, const struct annotation_request *request);
