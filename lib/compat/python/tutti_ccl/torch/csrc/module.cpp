/* The one file that is compiled, since PyTorch's headers take most of the time. */
#include "experts.h"

#include <pybind11/chrono.h>

namespace tutti
{
namespace
{

template <typename Kind, typename... Bases>
using Class = py::class_<Kind, Bases..., intrusive_ptr<Kind>>;

py::tuple describe(const Shapes &shapes)
{
    py::list sizes, dtypes;
    for (auto at = shapes.sizes.begin(); at < shapes.sizes.end(); at += 1 + *at)
        sizes.append(std::vector<int64_t>(at + 1, at + 1 + *at));
    for (const at::ScalarType dtype : shapes.dtypes)
        dtypes.append(c10::toString(dtype));
    return py::make_tuple(sizes, dtypes);
}

py::list describe(torch::CapturedTraceback *traceback)
{
    using namespace py::literals;
    const torch::SymbolizedTracebacks found = torch::symbolize({traceback});
    py::list frames;
    for (const uint64_t index : found.tracebacks.at(0)) {
        const auto &frame = found.all_frames.at(index);
        frames.append(py::dict("name"_a = frame.funcname, "filename"_a = frame.filename,
                               "line"_a = frame.lineno));
    }
    return frames;
}

py::list recorded_calls(bool with_frames)
{
    using namespace py::literals;
    py::list all;
    for (const Entry &e : Recorder::get().copy()) {
        const Header &h = e.header;
        const py::tuple inputs = describe(e.inputs), outputs = describe(e.outputs);
        py::dict entry("record_id"_a = e.id, "pg_id"_a = h.group->id,
                       "process_group"_a = py::make_tuple(h.group->name, h.group->description),
                       "collective_seq_id"_a = h.collectives, "p2p_seq_id"_a = h.transfers,
                       "op_id"_a = h.collectives + h.transfers, "profiling_name"_a = h.title,
                       "is_p2p"_a = c10d::isP2POp(h.type), "input_sizes"_a = inputs[0],
                       "input_dtypes"_a = inputs[1], "output_sizes"_a = outputs[0],
                       "output_dtypes"_a = outputs[1], "timeout_ms"_a = h.timeout.count(),
                       "state"_a = e.completed ? "completed" : "scheduled", "retired"_a = e.retired,
                       "time_created_ns"_a = e.created, "time_discovered_started_ns"_a = py::none(),
                       "time_discovered_completed_ns"_a =
                           e.completed ? std::optional(e.completed) : std::nullopt);
        if (with_frames)
            entry["frames"] = describe(e.traceback.get());
        all.append(py::make_tuple(entry, h.group->ranks));
    }
    return all;
}

void define_backend(py::module_ &module)
{
    using Options = c10d::Backend::Options;
    struct CopyableOptions : Options {
        explicit CopyableOptions(const Options &other) : Options(other.backend, other.timeout) {}
    };
    Class<CopyableOptions, Options>(module, "Options")
        .def("__deepcopy__", [](const Options &options, const py::dict &) {
            return make_intrusive<CopyableOptions>(options);
        });
    Class<Backend, c10d::Backend>(module, "Backend")
        .def_property_readonly(
            "options",
            [](Backend &b) { return make_intrusive<CopyableOptions>(*b.getBackendOptions()); })
        .def("_set_default_timeout", &Backend::setTimeout)
        /* Ranks outside a new group have no part in it. */
        .def("perform_nocolor_split", [](Backend &, const py::object &) {});
    module.def(
        "join",
        [](const Store &store, int rank, const std::vector<uint64_t> &ranks, double timeout) {
            return make_intrusive<Backend>(Group::join(store, rank, ranks, Seconds(timeout)));
        },
        py::call_guard<py::gil_scoped_release>());
    module.def("leave_all", Group::leave_all, py::call_guard<py::gil_scoped_release>());
}

void define_experts(py::module_ &module)
{
    const py::class_<Routing, std::shared_ptr<Routing>> routing(module, "Routing");
    py::class_<Experts, std::shared_ptr<Experts>>(module, "Experts")
        .def(py::init<size_t, size_t, size_t, size_t>())
        .def("dispatch", &Experts::dispatch, py::call_guard<py::gil_scoped_release>())
        .def("combine", &Experts::combine, py::call_guard<py::gil_scoped_release>());
}

void define_futures(py::module_ &module)
{
    py::class_<Lineage>(module, "Lineage").def("next_callback", &Lineage::next_callback);
    Class<Collective, c10d::Work>(module, "Work").def_readonly("_lineage", &Collective::lineage);
    module.def("run_in_scope",
               [](const Lineage *callback, const py::object &run, const py::object &future) {
                   const Scope scope(callback);
                   return run(future);
               });
}

} // namespace
} // namespace tutti

PYBIND11_MODULE(_tutti_backend, module)
{
    using namespace tutti;
    define_backend(module);
    define_experts(module);
    define_futures(module);
    module.def("set_exceptions",
               [](py::dict classes) { exception_classes = classes.release().ptr(); });
    module.def("record_calls", [] { Recorder::get().turn_on(); });
    module.def("recorded_calls", recorded_calls);
    module.def("set_grace", [](double seconds) { Watchdog::get().grace_seconds = seconds; });
    module.def("why_a_stream_failed", [] { return Watchdog::get().cause(); });
}
