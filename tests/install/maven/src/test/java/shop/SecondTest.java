package shop;

class SecondTest extends CachedContext {}
