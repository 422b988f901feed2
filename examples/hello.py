import platform

release = platform.release()
print(f"Hello from {'gVisor' if 'gvisor' in release else 'a microVM'}, on Linux {release}.")
