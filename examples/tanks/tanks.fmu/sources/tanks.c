/* Two tanks in a row, as an FMI 2 co-simulation model. Your own would come from a modelling tool. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fmi2TypesPlatform.h"
#include "fmi2FunctionTypes.h"

enum { PUMP, UPPER, LOWER, SETPOINT, OVERFLOW_RATE, SPILLED, COUNT }; /* The value references. */
typedef struct { double x[COUNT]; } Model;

static const Model START = {{[SETPOINT] = 0.5}};
static const double AREA = 0.5, HEIGHT = 1, OUTLET = 0.004, GRAVITY = 9.81, LONGEST_STEP = 0.1;

/* Torricelli's law. */
static double outflow(double level) { return OUTLET * sqrt(2 * GRAVITY * level); }

/* Returns the volume that runs over the rim. */
static double fill(double *level, double volume) {
    double wanted = fmax(*level + volume / AREA, 0);
    *level = fmin(wanted, HEIGHT);
    return (wanted - *level) * AREA;
}

fmi2Status fmi2DoStep(Model *m, double time, double step, fmi2Boolean never_rewinds) {
    double *x = m->x, parts = ceil(step / LONGEST_STEP), dt = step / parts;
    for (int i = 0; i < parts; i++) {
        double between = outflow(x[UPPER]), out = outflow(x[LOWER]);
        double lost = fill(&x[UPPER], (x[PUMP] - between) * dt);
        lost += fill(&x[LOWER], (between - out) * dt);
        x[OVERFLOW_RATE] = lost / dt;
        x[SPILLED] += lost;
    }
    return fmi2OK;
}

/* The rest is what the standard asks of every model. */

static Model *copy(Model *to, const void *from) {
    return memcpy(to ? to : malloc(sizeof(Model)), from, sizeof(Model));
}

const char *fmi2GetVersion(void) { return "2.0"; }
const char *fmi2GetTypesPlatform(void) { return "default"; }
Model *fmi2Instantiate(void) { return copy(NULL, &START); }
void fmi2FreeInstance(Model *m) { free(m); }
fmi2Status fmi2Reset(Model *m) { *m = START; return fmi2OK; }

fmi2Status fmi2GetReal(Model *m, const fmi2ValueReference refs[], size_t n, double values[]) {
    for (size_t i = 0; i < n; i++) values[i] = m->x[refs[i]];
    return fmi2OK;
}

fmi2Status fmi2SetReal(Model *m, const fmi2ValueReference refs[], size_t n, const double values[]) {
    for (size_t i = 0; i < n; i++) m->x[refs[i]] = values[i];
    return fmi2OK;
}

fmi2Status fmi2GetFMUstate(Model *m, Model **state) { *state = copy(*state, m); return fmi2OK; }
fmi2Status fmi2SetFMUstate(Model *m, Model *state) { *m = *state; return fmi2OK; }
fmi2Status fmi2FreeFMUstate(Model *m, Model **state) { free(*state); *state = NULL; return fmi2OK; }

fmi2Status fmi2SerializedFMUstateSize(Model *m, Model *state, size_t *size) {
    *size = sizeof(Model);
    return fmi2OK;
}

fmi2Status fmi2SerializeFMUstate(Model *m, Model *state, char bytes[], size_t size) {
    memcpy(bytes, state, sizeof(Model));
    return fmi2OK;
}

fmi2Status fmi2DeSerializeFMUstate(Model *m, const char bytes[], size_t size, Model **state) {
    if (size != sizeof(Model)) return fmi2Error;
    *state = copy(*state, bytes);
    return fmi2OK;
}

#define NOTHING_TO_DO(name) fmi2Status fmi2##name(void) { return fmi2OK; }
NOTHING_TO_DO(SetDebugLogging) NOTHING_TO_DO(SetupExperiment) NOTHING_TO_DO(Terminate)
NOTHING_TO_DO(EnterInitializationMode) NOTHING_TO_DO(ExitInitializationMode)

#define UNUSED(name) fmi2Status fmi2##name(void) { return fmi2Error; }
UNUSED(GetInteger) UNUSED(GetBoolean) UNUSED(GetString) UNUSED(GetDirectionalDerivative)
UNUSED(SetInteger) UNUSED(SetBoolean) UNUSED(SetString) UNUSED(CancelStep)
UNUSED(SetRealInputDerivatives) UNUSED(GetRealOutputDerivatives) UNUSED(GetStatus)
UNUSED(GetRealStatus) UNUSED(GetIntegerStatus) UNUSED(GetBooleanStatus) UNUSED(GetStringStatus)
