#pragma once

#include "graph/simulator/scenario.h"

namespace tailgrad {

// A random application, the same every time, with the statistics that the PERT-GNN paper gives of Alibaba's
// traces (section 5.1.2).
Scenario alibaba_scenario();

}  // namespace tailgrad
