"""FMUs to test with: one that PythonFMU exports for FMI 2, and one in C for FMI 3."""

import subprocess
import sys
import zipfile

from fmpy.fmi3 import FMU3Slave

from folders import make_folder, zip_of

GOALS = """
def reward(model):
    return model["x"]

def unseen(model):
    return model.get("gain") * model["time"] * ("laps" in model and "y" not in model)

def lenient(model):
    return model.get("y", 7) + (("y", 0) in model.items())

def mistyped(model):
    return model["gian"]

def is_far(model):
    return model["x"] > 2.5
"""

CART = """
from pythonfmu import Boolean, Fmi2Causality, Fmi2Slave, Fmi2Variability, Integer, Real, String


class Cart(Fmi2Slave):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.speed, self.gear, self.brake, self.x = 0.0, 1, False, 0.0
        self.gain, self.end_at, self.laps, self.label = 1.0, 1e9, 0, "plain"
        steady = {"causality": Fmi2Causality.input, "variability": Fmi2Variability.discrete}
        fixed = {"causality": Fmi2Causality.parameter, "variability": Fmi2Variability.fixed}
        for variable in (
            Real("speed", causality=Fmi2Causality.input),
            Integer("gear", **steady),
            Boolean("brake", **steady),
            Real("x", causality=Fmi2Causality.output),
            Real("gain", **fixed),
            Real("end_at", **fixed),
            Integer("laps", **fixed),
            String("label", **fixed),
        ):
            self.register_variable(variable)

    def do_step(self, time, step):
        if self.label == "broken":
            raise RuntimeError("solver diverged")
        self.x += 0 if self.brake else self.gain * self.gear * self.speed * step
        return time + step < self.end_at
"""

PLANE_DESCRIPTION = """<?xml version="1.0" encoding="UTF-8"?>
<fmiModelDescription fmiVersion="3.0" modelName="Plane" instantiationToken="plane">
  <CoSimulation modelIdentifier="plane" canGetAndSetFMUState="true" canSerializeFMUState="true"/>
  <TypeDefinitions>
    <Float64Type name="Push" min="-0.1" max="0.1"/>
    <EnumerationType name="Mode">
      <Item name="slow" value="1"/><Item name="fast" value="5"/>
    </EnumerationType>
  </TypeDefinitions>
  <DefaultExperiment startTime="10" stopTime="13"/>
  <ModelVariables>
    <Float64 name="push" valueReference="0" causality="input" declaredType="Push" start="0 0">
      <Dimension start="2"/>
    </Float64>
    <Float64 name="place" valueReference="2" causality="output" initial="exact" start="0 0">
      <Dimension start="2"/>
    </Float64>
    <Float64 name="x" valueReference="4" causality="output"/>
    <Float64 name="end_at" valueReference="5" causality="parameter" start="1e9" min="0"/>
    <Float64 name="fail_at" valueReference="6" causality="parameter" start="1e9"/>
    <Float64 name="nan_at" valueReference="7" causality="parameter" start="1e9"/>
    <Enumeration name="mode" valueReference="8" causality="input" declaredType="Mode" start="1"/>
  </ModelVariables>
  <ModelStructure/>
</fmiModelDescription>
"""

PLANE_BUILD = """<fmiBuildDescription fmiVersion="3.0">
  <BuildConfiguration modelIdentifier="plane">
    <SourceFileSet>
      <SourceFile name="plane.c"/><PreprocessorDefinition name="NEVER" value="1e9"/>
    </SourceFileSet>
  </BuildConfiguration>
</fmiBuildDescription>
"""

# Its state is global, it cannot be reset, and it refuses a step that does not follow the last.
PLANE = """
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { PUSH, PLACE = 2, X = 4, END_AT, FAIL_AT, NAN_AT, MODE, NOW, STOP, COUNT };
static double v[COUNT];
static bool is_logging;
static void (*say)(void *, int, const char *, const char *);

void *fmi3InstantiateCoSimulation(char *name, char *token, char *resources, bool a, bool b, bool c,
                                  bool d, void *e, size_t f, void *g, void *logger, void *h) {
    memset(v, 0, sizeof v);
    v[END_AT] = v[FAIL_AT] = v[NAN_AT] = NEVER, v[MODE] = 1, say = logger, is_logging = b;
    return v;
}
int fmi3EnterInitializationMode(void *m, bool a, double b, double start, bool c, double stop) {
    v[NOW] = start, v[STOP] = stop;
    return 0;
}
int fmi3DoStep(void *m, double time, double step, bool a, bool *b, bool *ends, bool *c, double *d) {
    if (is_logging) say(0, 0, "calls", "Stepping.");
    if (is_logging && v[MODE] == 5) say(0, 1, "warning", "Too fast.");
    if (fabs(time - v[NOW]) > 1e-9 || time >= v[FAIL_AT]) {
        if (is_logging) say(0, 3, "error", "The solver gave up.");
        return 3;
    }
    for (int i = 0; i < 2; i++) v[PLACE + i] += v[MODE] * v[PUSH + i];
    v[X] = time >= v[NAN_AT] ? NAN : v[PLACE] + v[PLACE + 1];
    v[NOW] = time + step;
    *ends = v[NOW] >= fmin(v[END_AT], v[STOP]);
    return 0;
}
int fmi3GetFloat64(void *m, uint32_t *refs, size_t a, double *values, size_t n) {
    memcpy(values, v + *refs, n * sizeof *v);
    return 0;
}
int fmi3SetFloat64(void *m, uint32_t *refs, size_t a, double *values, size_t n) {
    memcpy(v + *refs, values, n * sizeof *v);
    return 0;
}
int fmi3GetInt64(void *m, uint32_t *refs, size_t a, int64_t *out) { *out = v[*refs]; return 0; }
int fmi3SetInt64(void *m, uint32_t *refs, size_t a, int64_t *in) { v[*refs] = *in; return 0; }
static void *copy(void *from) { return memcpy(malloc(sizeof v), from, sizeof v); }
int fmi3GetFMUState(void *m, void **state) { *state = copy(v); return 0; }
int fmi3SetFMUState(void *m, void *state) { memcpy(v, state, sizeof v); return 0; }
int fmi3FreeFMUState(void *m, void **state) { free(*state); return 0; }
int fmi3SerializedFMUStateSize(void *m, void *state, size_t *n) { *n = sizeof v; return 0; }
int fmi3SerializeFMUState(void *m, void *s, char *out, size_t n) { memcpy(out, s, n); return 0; }
int fmi3DeserializeFMUState(void *m, char *in, size_t n, void **s) { *s = copy(in); return 0; }
int fmi3ExitInitializationMode(void) { return 0; }
"""


def write_plane(path):
    rest = [name for name in dir(FMU3Slave) if name.startswith("fmi3") and f"{name}(" not in PLANE]
    files = {
        "modelDescription.xml": PLANE_DESCRIPTION,
        "sources/buildDescription.xml": PLANE_BUILD,
        "sources/plane.c": PLANE + "".join(f"int {name}(void) {{ return 3; }}\n" for name in rest),
    }
    path.write_bytes(zip_of(files))


def export_cart(folder):
    source = make_folder(folder / "source", {"cart_model.py": CART}) / "cart_model.py"
    command = [sys.executable, "-m", "pythonfmu", "build", "-f", source, "-d", folder]
    subprocess.run([*command, "--handle-state", "--serialize-state"], check=True)


def edited(path, to, *changes, without=None):
    """A copy with pairs of texts exchanged in its description, and without one of its folders."""
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not (without and name.startswith(without))]
        files = {name: archive.read(name) for name in names}
    for before, after in changes:
        assert before.encode() in files["modelDescription.xml"]
        files["modelDescription.xml"] = files["modelDescription.xml"].replace(
            before.encode(), after.encode()
        )
    to.write_bytes(zip_of(files))
    return str(to)
