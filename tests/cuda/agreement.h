#pragma once

#include "nn/pert_gnn/fixed_step.h"
#include "tests/autograd/op_table.h"

// Comparisons of Device::cuda with the CPU, which run both on a card and on the harness.
namespace tailgrad {

void expect_op_table_agrees(const TableSizes& sizes, DType dtype);

// The default model, the paper's with both kinds of graph, dropout and Time2Vec, and edge attention.
std::array<pert::Settings, 3> each_encoder(int batch_size);

// The loss and every gradient of two steps of each model, with the optimizer's update between them.
void expect_training_steps_agree(int batch_size);

}  // namespace tailgrad
