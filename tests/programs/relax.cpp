// relax STEPS READS WASTED_SECONDS: a Boost.Compute loop that ends each step by reading elements one by one, each on a
// new queue, and by wasting time on the host.
#define CL_TARGET_OPENCL_VERSION 300
#include <boost/compute/algorithm/accumulate.hpp>
#include <boost/compute/algorithm/transform.hpp>
#include <boost/compute/container/vector.hpp>
#include <boost/compute/function.hpp>
#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace compute = boost::compute;

int main(int count, char **words) {
    if (count != 4) return 64;
    const int steps = atoi(words[1]), reads = atoi(words[2]);
    compute::command_queue queue = compute::system::default_queue();
    const std::vector<float> ones(1 << 18, 1.f);
    compute::vector<float> values(ones.begin(), ones.end(), queue);
    BOOST_COMPUTE_FUNCTION(float, relax, (float x), { return 0.5f * x + 0.25f; });
    double total = 0;
    for (int step = 0; step < steps; step++) {
        compute::transform(values.begin(), values.end(), values.begin(), relax, queue);
        total += compute::accumulate(values.begin(), values.end(), 0.0f, queue);
        for (int at = 0; at < reads; at++) total += values[at];
        const auto until = std::chrono::steady_clock::now() + std::chrono::duration<double>(atof(words[3]));
        while (std::chrono::steady_clock::now() < until) {}
    }
    printf("%g\n", total);
}
