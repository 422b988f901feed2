import platform

print(f"Hello from a microVM, on Linux {platform.release()}.")
