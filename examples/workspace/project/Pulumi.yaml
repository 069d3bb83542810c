name: greeter
runtime: python
