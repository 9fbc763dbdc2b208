// The resonance curve of a driven, damped oscillator with a stiffening spring. The master hands out
// driving frequencies, a worker integrates the motion for each, and the master takes its spectrum.
//
// usage: resonance [FREQUENCIES]
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLES = 256, HARMONICS = SAMPLES / 2, PERIODS = 100, TAG_JOB = 1, TAG_ORBIT = 2 };

static const double damping = 0.3, stiffening = 0.05, force = 0.4;

static double frequency_of(int job, int jobs) { return 0.5 + 1.5 * job / jobs; }

static double acceleration(double x, double v, double phase) {
  return force * cos(phase) - damping * v - x - stiffening * x * x * x;
}

// Runge-Kutta steps until the transient has died. Leaves the last period in `orbit`.
static void integrate(double omega, double* orbit) {
  const double turn = 2 * M_PI / SAMPLES, h = turn / omega;
  double x = 0, v = 0;
  for (int step = 0; step < PERIODS * SAMPLES; step++) {
    const double phase = turn * (step % SAMPLES);
    orbit[step % SAMPLES] = x;
    const double a1 = acceleration(x, v, phase), v2 = v + h / 2 * a1;
    const double a2 = acceleration(x + h / 2 * v, v2, phase + turn / 2), v3 = v + h / 2 * a2;
    const double a3 = acceleration(x + h / 2 * v2, v3, phase + turn / 2), v4 = v + h * a3;
    const double a4 = acceleration(x + h * v3, v4, phase + turn);
    x += h / 6 * (v + 2 * v2 + 2 * v3 + v4);
    v += h / 6 * (a1 + 2 * a2 + 2 * a3 + a4);
  }
}

typedef struct {
  double amplitude, supplied, dissipated;
} Response;

static Response analyse(double omega, const double* orbit) {
  Response response = {0, 0, 0};
  for (int k = 1; k < HARMONICS; k++) {
    double a = 0, b = 0;
    for (int i = 0; i < SAMPLES; i++) {
      a += orbit[i] * cos(2 * M_PI * k * i / SAMPLES) * 2 / SAMPLES;
      b += orbit[i] * sin(2 * M_PI * k * i / SAMPLES) * 2 / SAMPLES;
    }
    if (k == 1) {
      response.amplitude = hypot(a, b);
      response.supplied = force * omega * b / 2;
    }
    response.dissipated += damping * k * k * omega * omega * (a * a + b * b) / 2;
  }
  return response;
}

// A job number past the last tells a worker to stop.
static void master(int jobs, int workers, Response* curve) {
  int next = 0;
  for (int worker = 1; worker <= workers; worker++) {
    MPI_Send(&next, 1, MPI_INT, worker, TAG_JOB, MPI_COMM_WORLD);
    next++;
  }
  for (int done = 0; done < jobs; done++) {
    double message[1 + SAMPLES];
    MPI_Status status;
    MPI_Recv(message, 1 + SAMPLES, MPI_DOUBLE, MPI_ANY_SOURCE, TAG_ORBIT, MPI_COMM_WORLD, &status);
    const int job = (int)message[0];
    curve[job] = analyse(frequency_of(job, jobs), message + 1);
    MPI_Send(&next, 1, MPI_INT, status.MPI_SOURCE, TAG_JOB, MPI_COMM_WORLD);
    next++;
  }
}

static void worker(int jobs) {
  for (;;) {
    int job;
    MPI_Recv(&job, 1, MPI_INT, 0, TAG_JOB, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (job >= jobs) break;
    double message[1 + SAMPLES];
    message[0] = job;
    integrate(frequency_of(job, jobs), message + 1);
    MPI_Send(message, 1 + SAMPLES, MPI_DOUBLE, 0, TAG_ORBIT, MPI_COMM_WORLD);
  }
}

// At every frequency, friction takes out the power that the force puts in.
static int report(int jobs, const Response* curve, double seconds) {
  int peak = 0, balanced = 0;
  for (int job = 0; job < jobs; job++) {
    if (curve[job].amplitude > curve[peak].amplitude) peak = job;
    balanced += fabs(1 - curve[job].dissipated / curve[job].supplied) < 1e-5;
  }
  printf("result: amplitude %.12f at frequency %.4f\n", curve[peak].amplitude,
         frequency_of(peak, jobs));
  printf("check: %s, power balances at %d of %d frequencies\n",
         balanced == jobs ? "passed" : "FAILED", balanced, jobs);
  printf("seconds: %.6f\n", seconds);
  return balanced == jobs;
}

int main(int argc, char** argv) {
  int rank, size, passed = 1;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int jobs = argc > 1 ? atoi(argv[1]) : 200;
  if (size < 2 || jobs < 1) {
    fprintf(stderr, "resonance needs two ranks and one frequency\n");
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  if (rank == 0) {
    Response* curve = calloc(jobs, sizeof *curve);
    const double start = MPI_Wtime();
    master(jobs, size - 1, curve);
    passed = report(jobs, curve, MPI_Wtime() - start);
    free(curve);
  } else {
    worker(jobs);
  }
  MPI_Finalize();
  return !passed;
}
