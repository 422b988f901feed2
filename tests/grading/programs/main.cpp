#include <bits/stdc++.h>

int main() {
  std::string mode;
  std::cin >> mode;
  if (mode == "crash") throw std::runtime_error(mode);
  while (mode == "loop") std::cout.flush();
  std::list<std::string> kept;
  while (mode == "hog") kept.emplace_back(8 << 20, 'x');
  std::cout << mode << '\n';
}
