// Expected output: result 16
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <vector>
int main(int argc, char **argv) {
  struct Node { int index; long flow; };
  std::vector<Node> nodes(16);
  for (int i = 0; i < 16; i++) nodes[i] = {i, 1};
#pragma omp parallel for schedule(static, 8) 
  for (Node node : nodes) {
    usleep(node.index < 8 ? 10000 : 300);
    if (node.index % 8 != 7) {
#pragma omp atomic
      nodes[node.index + 1].flow += node.flow;
    }
  }
  printf("result %ld\n", (long)(nodes[7].flow + nodes[15].flow));
}
