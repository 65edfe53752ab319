// A SYCL program for scripts/check-sycl. It writes what each kernel should leave as expected-NAME.bin.
#include <cstdio>
#include <sycl/sycl.hpp>
#include <vector>

namespace app {
template <class T> class Split;
class Sine;
class Rounded;
class Scaled;
class Summed;
class Linked;
class Global;

struct View {
    int rows;
    float *in, *out;
};

template <class T> T churn(T x, int trips) {
    for (int n = 0; n < trips; n++) x = x * x * T(0.25) + T(0.5);  // churn
    return x;
}

struct Functor {
    View view;
    void operator()(sycl::nd_item<1> item) const {
        size_t i = item.get_global_id(0);
        view.out[i] = churn(view.in[i], view.rows);  // functor
    }
};
}  // namespace app

constexpr sycl::specialization_id<int> FACTOR(1);
sycl::ext::oneapi::experimental::device_global<float> OFFSET;
constexpr size_t ITEMS = 1 << 16;

static void save(sycl::queue &queue, const char *name, const float *data) {
    std::vector<float> host(ITEMS);
    queue.copy(data, host.data(), ITEMS).wait();
    FILE *file = fopen((std::string("expected-") + name + ".bin").c_str(), "wb");
    if (!file || fwrite(host.data(), sizeof(float), ITEMS, file) != ITEMS || fclose(file)) exit(1);
    printf("%s: %g\n", name, host[1000]);
}

int main(int count, char **words) {
    const int trips = count > 1 ? atoi(words[1]) : 1000;
    sycl::queue queue{sycl::cpu_selector_v, sycl::property::queue::in_order()};
    float *in = sycl::malloc_shared<float>(ITEMS, queue), *out = sycl::malloc_device<float>(ITEMS, queue);
    for (size_t i = 0; i < ITEMS; i++) in[i] = float(i) / ITEMS;
    queue.fill(out, 0.0f, ITEMS);

    for (int step = 0; step < 4; step++)
        queue.submit([&](sycl::handler &handler) {
            handler.parallel_for<app::Split<float>>(ITEMS, [=](sycl::id<1> i) {
                float x = in[i];
                for (int n = 0; n < 3 * trips; n++) x = x * x * 0.25f + 0.5f;  // three
                for (int n = 0; n < trips; n++) x = x * x * 0.125f + 0.75f;    // one
                out[i] = x + in[i];
            });
        });
    save(queue, "split", out);

    queue.parallel_for<app::Sine>(ITEMS, [=](sycl::id<1> i) {
        float x = in[i];
        for (int n = 0; n < 2 * trips; n++)
            x = sycl::sin(x + 1.0f);  // sine
        out[i] = x + in[i];
    });
    save(queue, "sine", out);

    queue.parallel_for(sycl::nd_range<1>(ITEMS, 64), app::Functor{{4 * trips, in, out}});
    save(queue, "functor", out);

    // The runtime wraps a kernel whose size it rounds up.
    queue.parallel_for<app::Rounded>(ITEMS - 15, [=](sycl::id<1> i) { out[i] = in[i] * 7; });
    save(queue, "rounded", out);

    for (int factor : {3, 5}) {
        queue.submit([&](sycl::handler &handler) {
            handler.set_specialization_constant<FACTOR>(factor);
            handler.parallel_for<app::Scaled>(ITEMS, [=](sycl::id<1> i, sycl::kernel_handler constants) {
                out[i] = in[i] * constants.get_specialization_constant<FACTOR>();
            });
        });
        save(queue, factor == 3 ? "scaled-3" : "scaled-5", out);
    }

    {
        sycl::buffer<float> buffer(ITEMS);
        queue.submit([&](sycl::handler &handler) {
            sycl::accessor squares(buffer, handler, sycl::write_only, sycl::no_init);
            handler.parallel_for(ITEMS, [=](sycl::id<1> i) { out[i] = squares[i] = in[i] * in[i]; });
        });
    }
    save(queue, "unnamed", out);

    // The sum is of whole numbers, and so does not depend on their order.
    queue.parallel_for<app::Summed>(sycl::range<1>(ITEMS), sycl::reduction(out, sycl::plus<>()),
                                    [=](sycl::id<1> i, auto &sum) { sum += float(int(in[i] * 4)); });
    save(queue, "summed", out);

    const float offset = 2;
    queue.copy(&offset, OFFSET).wait();
    queue.single_task<app::Global>([=] { out[0] = OFFSET; });

    float **table = sycl::malloc_shared<float *>(1, queue);
    table[0] = in;
    queue.parallel_for<app::Linked>(ITEMS, [=](sycl::id<1> i) { out[i] = table[0][i]; }).wait();
}
