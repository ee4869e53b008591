#pragma once

#include <nlohmann/json_fwd.hpp>

#include "apps/inputs.h"
#include "apps/job.h"
#include "nn/pert_gnn/what_if.h"

// What train, evaluate and predict share.
namespace tailgrad {

Option model_option(std::string& path);
Option predictions_option(std::string& path);

// The ranks of one machine take its GPUs in turn. The first also says on standard error which device it has.
TensorOptions take_device(const CommonFlags& common, const Job& job = Job());

// The metrics for a trained model, with a warning if they are not of the kind that it knows.
Metrics load_metrics_for(const pert::Model& model, const InputFlags& inputs, const Traces& traces);

// `scores`, `baselines` and the like.
nlohmann::ordered_json as_json(const pert::Evaluation& evaluation);
std::vector<std::vector<std::string>> scores_table(const pert::Evaluation& evaluation);
std::vector<std::vector<std::string>> drivers_table(std::span<const pert::Driver> drivers, double level);
void print_outlook(const pert::Outlook& outlook, const std::vector<double>& levels);
// Of those that the model was trained on little, or not at all.
void warn_of_apis(const pert::Evaluation& evaluation);
void warn_of_apis(const pert::Outlook& outlook);

}  // namespace tailgrad
