#pragma once

#include "ode/fluid/journeys.h"

// What the stays at one processor-sharing queue, in one recording, say about it.
namespace tailgrad::fluid {

using Stays = std::span<const Journeys::Stay>;

// The processor time of each stay: the integral of min(1, k / n). Sampled traces do not show n, and then
// every stay is shortened alike, as in an M/M/k queue with the same mean population.
std::vector<double> work_of(Stays stays, double processors, double seconds);

// The z for which Eq. 3 turns a mean population into this mean number of busy processors.
double smoothing_for(double population, double busy, double processors);

// Eq. 3.
double processor_share(double population, double processors, double smoothing);

// The k with which a job's work does not depend on how many others it finds at the queue.
double estimate_processors(Stays stays);

bool is_sampled(Stays stays);
double population_of(Stays stays, double seconds);

}  // namespace tailgrad::fluid
